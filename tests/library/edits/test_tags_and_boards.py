import pytest

from fashion_browser.errors import LibraryError
from fashion_browser.library.query import Filters
from fashion_browser.library.records import PhotoTag


def shown(library, photo):
    return {tag.name: tag.source for tag in library.tags.of([photo])}


def test_a_correction_displaces_the_prediction_and_can_be_undone(library, model):
    photo = library.photos.ids()[0]
    before, predicted = shown(library, photo), library.photos.record(photo).category
    other = next(name for name in model.schema.categories if name != predicted)
    library.tags.add([photo], other.lower())
    assert shown(library, photo)[other] == "user" and predicted not in shown(library, photo)
    assert photo in library.photos.ids(Filters(categories=frozenset({other})))
    assert photo not in library.photos.ids(Filters(categories=frozenset({predicted})))
    assert library.history.undo() == f"Add “{other}”" == library.history.redo_label
    assert shown(library, photo) == before and not library.photos.record(photo).edited
    library.history.redo()
    assert library.photos.record(photo).category == other


def test_a_rejected_prediction_stays_rejected_until_reset(library):
    photo = library.photos.ids()[0]
    predicted = library.photos.record(photo).category
    library.tags.remove([photo], predicted)
    library.index()
    assert library.photos.record(photo).category is None
    library.tags.reset([photo])
    assert library.photos.record(photo).category == predicted


def test_a_category_can_be_corrected_to_a_name_of_ones_own(library):
    photo = library.photos.ids()[0]
    library.tags.replace([photo], library.photos.record(photo).category, "Qipao")
    assert library.photos.record(photo).category == "Qipao" and "Qipao" in library.tags.names()


def test_undoing_an_edit_to_many_leaves_those_that_had_the_tag(library):
    ids = library.photos.ids()
    library.tags.add(ids[:2], "Été  24")
    library.tags.add(ids, "e\u0301te\u0301 24")
    assert PhotoTag("Été 24", "tag", "user", 12) in library.tags.of(ids)
    library.history.undo()
    assert library.photos.counts().tags == {"Été 24": 2}


@pytest.mark.parametrize("name", ["", "  ", "x" * 201])
def test_a_name_must_be_usable(library, name):
    with pytest.raises(LibraryError, match="needs a name"):
        library.tags.add(library.photos.ids(), name)


def test_only_the_users_own_tags_become_a_dataset(library, model):
    ids = library.photos.ids()
    library.tags.add(ids[:2], model.schema.categories[0]), library.tags.add(ids[2:5], "Qipao", "category")
    library.tags.add(ids[:3], "vintage")
    dataset = library.tags.dataset()
    assert len(dataset) == library.tags.tagged_count() == 5
    assert set(dataset.schema.categories) == {model.schema.categories[0], "Qipao"}
    assert dataset.schema.attributes == ("vintage",)


def test_boards_keep_their_order_and_every_step_can_be_undone(library):
    boards, ids = library.boards, library.photos.ids().tolist()

    def state():
        return [(board.name, boards.photos(board.id).tolist()) for board in boards.all()]

    states = [state()]
    board = boards.create("Resort'; --", [ids[3], ids[1]]).id
    for edit in (
        lambda: boards.add(board, [ids[0], ids[3]]),
        lambda: boards.remove(board, [ids[1]]),
        lambda: boards.rename(board, "Cruise"),
        lambda: boards.delete(board),
    ):
        states.append(state())
        edit()
    assert states[-1] == [("Cruise", [ids[3], ids[0]])] and state() == []
    for expected in reversed(states):
        library.history.undo()
        assert state() == expected
    for expected in states[1:]:
        library.history.redo()
        assert state() == expected
    with pytest.raises(LibraryError, match="already a board"):
        boards.create("cruise")


def test_a_tag_edit_does_not_read_the_whole_catalog(library, model, monkeypatch):
    first, second = library.photos.ids()[:2]
    monkeypatch.setattr(library.data.snapshots, "current", None)
    for photo in (first, second):
        library.tags.add([photo], "to order")
        library.tags.add([photo], model.schema.categories[0])
    library.tags.remove([first], "to order")
    assert "to order" in shown(library, second) and "to order" not in shown(library, first)
