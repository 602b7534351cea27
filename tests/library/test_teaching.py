import pytest

from fashion_browser.errors import LibraryError
from fashion_browser.library import teaching
from fashion_browser.library.indexer import Indexer
from fashion_browser.library.library import Library
from fashion_browser.library.query import Filters
from tests.library.helpers import paths_of, put, with_other_features
from tests.library.outfits import BandModel, outfit

COLOURS = ("red", "blue", "green")


@pytest.fixture
def wardrobe(tmp_path, tiny_model_dir):
    """Each pairing of a top's and a bag's colour, four times. The tag is for red tops, and knows two."""
    for seed in range(36):
        top, bag = COLOURS[seed % 3], COLOURS[seed // 3 % 3]
        put(tmp_path / f"photos/{top} {bag} {seed}.png", outfit(f"{top} top", f"{bag} bag", seed=seed))
    with Library(tmp_path / "library", BandModel(tiny_model_dir)) as library:
        library.index([tmp_path / "photos"])
        library.tags.add([photo(library, "red blue 3"), photo(library, "red green 6")], "house red")
        yield library


def photo(library, stem):
    return library.photos.find(library.folder.with_name("photos") / f"{stem}.png")


def colours(library, ids, place=0):
    return [path.stem.split()[place] for path in paths_of(library, list(ids))]


def answer_a_page(library, name="house red", place=0):
    guesses = library.teaching.lesson(name).ask(10)
    rights = [colour == "red" for colour in colours(library, (guess.photo for guess in guesses), place)]
    library.teaching.answer(name, list(zip(guesses, rights, strict=True)))
    return guesses


def showing(library, name="house red"):
    return colours(library, library.photos.ids(Filters(tags=frozenset({name}))))


def sources(library, name="house red"):
    return {tag.source: tag.photos for tag in library.tags.of(library.photos.ids()) if tag.name == name}


def test_suggestions_come_likeliest_first_and_leave_out_what_was_answered(wardrobe):
    wardrobe.tags.remove([photo(wardrobe, "blue red 1"), photo(wardrobe, "green blue 5")], "house red")
    passes, revision = wardrobe.model.passes, wardrobe.revision()
    chances = wardrobe.teaching.suggest("House Red", 100)
    assert colours(wardrobe, chances)[:10] == ["red"] * 10 and len(chances) == 32
    assert list(chances.values()) == sorted(chances.values(), reverse=True)
    assert (wardrobe.model.passes, wardrobe.revision()) == (passes, revision)


def test_a_page_of_answers_is_one_step_and_is_not_asked_again(wardrobe):
    asked = {guess.photo for guess in answer_a_page(wardrobe)}
    lesson = wardrobe.teaching.lesson("house red")
    assert len(asked) == 10 and not asked & {guess.photo for guess in lesson.ask(100)}
    wardrobe.history.undo()
    assert {guess.photo for guess in lesson.ask(10)} == asked and (lesson.yeses, lesson.noes) == (2, 0)


def test_it_learns_from_the_piece_that_was_meant(wardrobe):
    ids = [photo(wardrobe, stem) for stem in ("blue red 1", "green red 2", "red red 0")]
    wardrobe.tags.add(ids, "it bag", pieces=[bag for _top, bag in wardrobe.pieces.of(ids)])
    guesses = {guess.photo: guess for guess in wardrobe.teaching.lesson("it bag").ask(100)}
    assert guesses[photo(wardrobe, "blue red 10")].piece.kind == "bag"
    answer_a_page(wardrobe, "it bag", 1)
    left = 12 - sources(wardrobe, "it bag")["user"]
    assert left and colours(wardrobe, wardrobe.teaching.suggest("it bag", left), 1) == ["red"] * left


def test_a_taught_tag_is_predicted_apart_from_the_persons_on_old_and_new_photos(wardrobe, tmp_path):
    answer_a_page(wardrobe)
    own = sources(wardrobe)["user"]
    wardrobe.teaching.teach("house red")
    for colour in COLOURS:
        put(tmp_path / f"photos/{colour} new.png", outfit(f"{colour} top", "blue bag", seed=99))
    wardrobe.index()
    assert (showing(wardrobe), sources(wardrobe)) == (["red"] * 13, {"user": own, "model": 13 - own})
    assert wardrobe.tags.tagged_count() == own
    wardrobe.tags.remove([photo(wardrobe, "red new")], "house red")
    wardrobe.index()
    assert len(showing(wardrobe)) == 12
    wardrobe.teaching.forget("house red")
    assert sources(wardrobe) == {"user": own}
    wardrobe.history.undo()
    wardrobe.tags.rename("house red", "scarlet")
    wardrobe.index()
    assert (showing(wardrobe), showing(wardrobe, "scarlet")) == ([], ["red"] * 12)


def test_it_survives_a_change_of_model_and_the_indexer_keeps_it_up(wardrobe, tmp_path, tiny_model_dir):
    answer_a_page(wardrobe)
    indexer = Indexer(wardrobe)
    wardrobe.teaching.teach("house red")
    wardrobe.use_model(BandModel(with_other_features(tiny_model_dir, tmp_path / "other").folder))
    indexer.refresh()
    assert indexer.wait(60)
    indexer.close()
    assert showing(wardrobe) == ["red"] * 12 and not wardrobe.teaching.is_outdated()


def test_a_large_librarys_lesson_holds_the_photos_like_its_examples(wardrobe, monkeypatch):
    monkeypatch.setattr(teaching, "LESSON_SIZE", 2)
    assert (
        colours(wardrobe, (x.photo for x in wardrobe.teaching.lesson("house red").ask(50))).count("red") == 10
    )


def test_what_cannot_be_taught_gets_a_sentence(wardrobe):
    with pytest.raises(LibraryError, match="tag about five"):
        wardrobe.teaching.suggest("unheard of", 5)
    with pytest.raises(LibraryError, match="which the model predicts"):
        wardrobe.teaching.teach(wardrobe.model.schema.categories[0])
