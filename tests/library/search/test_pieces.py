import gc
import shutil
import weakref
from dataclasses import replace

import numpy as np
import pytest

from fashion_browser.errors import CancelledError, LibraryError, ModelError, PhotoError
from fashion_browser.garments import PARTS, Box
from fashion_browser.library.library import Library, recover
from fashion_browser.library.query import Filters, Query
from fashion_browser.library.records import PieceRef
from fashion_browser.library.search.local import vector_index
from tests.library.helpers import paths_of, put
from tests.library.outfits import BandModel, outfit


def found(library, query, filters=Filters(), k=20):  # noqa: B008
    """As "b trousers": each photo's name, and the piece that matched."""
    results = library.search(query, filters, k)
    assert len(set(results.ids)) == len(results.ids) and (np.diff(results.scores) <= 1e-6).all()
    names = [path.stem for path in paths_of(library, results.ids)]
    return [
        f"{name} {piece.kind}" if piece else name for name, piece in zip(names, results.pieces, strict=True)
    ]


def listed(library, **fields):
    filters = Filters(**{field: frozenset(names.split()) for field, names in fields.items()})
    return "".join(path.stem for path in paths_of(library, library.photos.ids(filters)))


def kinds_of(library, photo):
    kinds = [piece.kind for piece in library.analyze(photo).pieces]
    assert kinds == [piece.kind for piece in library.pieces.of([photo])[0]]
    return kinds


def test_a_piece_finds_pieces_and_each_photo_once(outfits, wardrobe):
    street = outfit("yellow outerwear", "white trousers", "red shoes", seed=50)
    assert set(found(outfits, Query(street))[:2]) == {"c outerwear", "g outerwear"}
    assert found(outfits, Query(street, piece=1))[0] == "b trousers"
    assert found(outfits, Query(street, piece="shoes"))[0] == "a shoes"
    assert found(outfits, Query(wardrobe / "g.png"))[:2] == ["g outerwear", "c outerwear"]
    assert len(found(outfits, Query(street))) == 9
    shoes = outfits.search(Query(street, piece="shoes")).pieces[0]
    assert shoes.box == pytest.approx(Box(0, 2 / 3, 1, 1), abs=1e-3)


def test_a_coat_finds_coats_and_then_tops_before_skirts(outfits, wardrobe):
    for kind in ("skirt", "top", "outerwear"):  # The same cloth, so only the kind tells them apart.
        put(wardrobe / f"{kind}.png", outfit(f"purple {kind}", seed=60))
        outfits.index([wardrobe])
    like = found(outfits, Query(outfit("purple outerwear", seed=60), piece=0))
    assert like[:2] == ["outerwear outerwear", "top top"] and "skirt skirt" in like
    assert found(outfits, Query(outfit("purple top", seed=60), piece=0))[0] == "top top"


def test_a_search_keeps_no_outdated_snapshot_in_memory(outfits, wardrobe):
    gc.disable()
    try:
        assert found(outfits, Query(wardrobe / "a.png"))
        outdated = weakref.ref(outfits.data.snapshots.current().regions)
        outfits.tags.add([outfits.photos.find(wardrobe / "a.png")], "boho")
        assert listed(outfits, tags="boho") == "a"
        assert outdated() is None
    finally:
        gc.enable()


def test_the_two_indexes_of_one_search_stay_loaded_whatever_their_size(outfits, monkeypatch):
    monkeypatch.setattr(vector_index, "_KEPT_LOADED", 0)
    snapshots, kept = outfits.data.snapshots, vector_index.Indexes(outfits.data)
    gallery = snapshots.gallery(outfits.model)

    def loaded(space):
        index = kept.get(outfits.model, space)
        index.sync(gallery)
        return index

    piece, look = loaded("piece"), loaded("look")
    assert loaded("piece") is piece and loaded("look") is look
    for part in PARTS * 2:
        loaded(part)
    assert loaded("piece") is not piece


def test_the_whole_look_and_a_photo_with_nothing_to_wear(outfits, wardrobe):
    assert found(outfits, Query(wardrobe / "b.png", whole_look=True), k=1) == ["b"]
    assert found(outfits, Query(outfit("green lawn", seed=8)), k=1) == ["i"]
    assert outfits.model.passes == 0


def test_a_faint_kind_is_guessed_and_an_unknown_one_is_refused(outfits, model):
    assert found(outfits, Query(outfit("blue top", "red lawn"), piece="shoes"))[0] == "a shoes"
    with pytest.raises(PhotoError, match="top, outerwear, dress, skirt, trousers, shorts, shoes, bag, hat"):
        outfits.search(Query(outfit("blue top"), piece="umbrella"))
    outfits.use_model(model)
    with pytest.raises(ModelError, match="finds no pieces"):
        outfits.search(Query(outfit("blue top"), piece="shoes"))


def test_several_examples_each_find_their_like(outfits):
    table = outfits.pieces.table(
        Filters(kinds=frozenset({"dress", "outerwear"}), colours=frozenset({"blue", "yellow"}))
    )
    assert set(found(outfits, Query(examples=table.stored(range(len(table)))), k=3)) == {
        "c outerwear",
        "f dress",
        "g outerwear",
    }


def test_filters_combine_within_one_piece(outfits):
    assert listed(outfits, colours="white") == "abcde"
    assert listed(outfits, colours="white", kinds="trousers") == "b"
    assert listed(outfits, colours="white black", kinds="trousers skirt") == "abd"
    assert listed(outfits, colours="mustard") == "h"
    assert listed(outfits, colours="green") == "i"
    assert listed(outfits, without="black shoes") == "cdfghi"
    assert listed(outfits, without="black", kinds="trousers") == "b"
    filters = Filters(kinds=frozenset({"skirt"}))
    assert found(outfits, Query(outfit("white top")), filters) == ["d skirt", "c skirt"]
    assert [piece.kind for piece in outfits.pieces.matching(outfits.photos.ids(filters), filters)] == [
        "skirt"
    ] * 2


def test_counts_are_what_each_choice_would_show(outfits):
    for filters in (Filters(), Filters(kinds=frozenset({"top"})), Filters(colours=frozenset({"white"}))):
        counts = outfits.photos.counts(filters)
        for field in ("kinds", "categories", "attributes", "colours"):
            assert getattr(counts, field)
            for choice, count in getattr(counts, field).items():
                assert count == len(outfits.photos.ids(replace(filters, **{field: frozenset({choice})})))
    assert outfits.photos.counts().kinds["top"] == 4


def test_a_photos_own_tags_hold_for_filters(outfits, wardrobe):
    for record in outfits.photos.records(outfits.photos.ids()):
        assert record.id in outfits.photos.ids(Filters(categories=frozenset({record.category})))
    photo = outfits.photos.find(wardrobe / "a.png")
    outfits.tags.add([photo], "Qipao", "category")
    assert [listed(outfits, categories="Qipao", colours=colour) for colour in ("white", "black")] == ["a", ""]
    category = outfits.pieces.of([photo])[0][1].category
    outfits.tags.remove([photo], category)
    assert "a" not in listed(outfits, categories=category)


@pytest.mark.parametrize(
    ("words", "first", "never"),
    [
        ("white trousers", ["b trousers"], ""),
        ("pantalon noir", ["a trousers"], ""),
        ("mustard", ["h top"], ""),
        ("red top with a white skirt", ["d top"], ""),
        ("white top and black trousers", ["a top"], ""),
        ("trousers, not black", ["b trousers"], "a"),
        ("-red", [], "de"),
        ("连衣裙不要红色", ["f dress"], "de"),
        ("dress without shoes", ["f dress"], "abe"),
        ("no bag", [], "c"),
    ],
)
def test_words_bind_to_their_garment(outfits, words, first, never):
    results = found(outfits, Query(words=words))
    assert results[: len(first)] == first
    assert {result[0] for result in results} == set("abcdefghi") - set(never)


def test_a_colour_beside_a_piece_keeps_its_kind(outfits, wardrobe):
    assert set(found(outfits, Query(wardrobe / "f.png", words="in red"), k=2)) == {"e dress", "f dress"}
    assert found(outfits, Query(outfit("green top"), words="with a white skirt"))[0] == "d top"


def test_a_minus_excludes_a_tag_and_a_long_text_is_refused(outfits, wardrobe):
    outfits.tags.add([outfits.photos.find(wardrobe / "f.png")], "not for sale")
    assert found(outfits, Query(words="not for sale"))[0][0] == "f"
    assert "f dress" not in found(outfits, Query(words="dress -sale"))
    with pytest.raises(LibraryError, match="too long"):
        outfits.search(Query(words="dress " * 2000))


def test_corrections_show_everywhere_are_undone_and_outlast_a_new_analysis(outfits, wardrobe, tiny_model_dir):
    photo, lawn = (outfits.photos.find(wardrobe / name) for name in ("a.png", "i.png"))
    top, trousers, shoes = (PieceRef(piece.kind, piece.box) for piece in outfits.pieces.of([photo])[0])
    outfits.corrections.rename(photo, top, "outerwear")
    outfits.corrections.remove(photo, shoes)
    assert (kinds_of(outfits, photo), outfits.model.passes) == (["outerwear", "trousers"], 0)
    outfits.corrections.rebox(photo, trousers, shoes.box)
    outfits.corrections.add(lawn, PieceRef("hat", Box(0.1, 0.1, 0.9, 0.9)))

    def check():
        assert (kinds_of(outfits, photo), kinds_of(outfits, lawn)) == (["outerwear", "trousers"], ["hat"])
        assert [listed(outfits, kinds="trousers", colours=colour) for colour in ("red", "black")] == ["a", ""]
        assert found(outfits, Query(outfit("green hat")))[0] == "i hat"

    check()
    outfits.use_model(BandModel(tiny_model_dir, "a later head"))
    assert outfits.index().updated == 9
    assert listed(outfits, kinds="hat") == "i"
    check()
    for _ in range(4):
        outfits.history.undo()
    assert (listed(outfits, kinds="hat"), listed(outfits, kinds="shoes")) == ("", "abe")
    assert kinds_of(outfits, photo) == ["top", "trousers", "shoes"]


def test_photos_gain_pieces_resumably_and_stay_searchable(empty_library, wardrobe, tiny_model_dir):
    empty_library.index([wardrobe])
    query = Query(outfit("blue dress", seed=50))

    def stop(status):
        if status.stage == "analysing" and status.done == 3:
            raise CancelledError

    with Library(empty_library.folder, BandModel(tiny_model_dir)) as library:
        assert library.switch_cost(library.model).to_analyse == 9
        assert found(library, query)[0] == "f"
        with pytest.raises(CancelledError):
            library.index([], stop)
        assert (listed(library, kinds="shoes"), len(found(library, query))) == ("ab", 9)
    with Library(empty_library.folder, BandModel(tiny_model_dir)) as library:
        assert library.index().updated == 6
        assert (found(library, query)[0], listed(library, kinds="shoes")) == ("f dress", "abe")
        assert library.index().updated == 0


def test_pieces_follow_the_picture_and_are_rebuilt_without_a_pass(outfits, wardrobe, model):
    bands = outfits.model
    shutil.copy(wardrobe / "e.png", wardrobe / "j.png")
    outfits.index()
    outfits.use_model(model)
    assert found(outfits, Query(wardrobe / "f.png"), k=1) == ["f"]
    outfits.tags.add(outfits.photos.ids(), "kept")
    outfits.close()
    (outfits.folder / "catalog.sqlite").unlink()
    recover(outfits.folder)
    with Library(outfits.folder, bands) as library:
        library.index()
        assert (listed(library, kinds="dress"), bands.passes) == ("efj", 0)
        put(wardrobe / "e.png", outfit("red skirt"))
        library.index()
        assert (listed(library, kinds="dress"), listed(library, kinds="skirt", colours="red")) == ("fj", "e")


def test_the_table_has_every_piece_and_each_photo_without_any(outfits):
    table = outfits.pieces.table()
    assert (len(table), len(set(table.keys)), np.count_nonzero(table.kinds < 0)) == (18, 18, 1)
    assert np.linalg.norm(table.vectors(), axis=1) == pytest.approx(1, abs=1e-3)
    (red,) = (table.having(label) for label in table.labels() if label == ("colour", "red"))
    assert [piece.kind for piece in table.records(np.flatnonzero(red))] == ["shoes", "top", "dress"]


def test_only_the_piece_counts_however_alike_the_rest_of_a_photo_is(outfits, wardrobe):
    look, dress = (outfits.analyze(wardrobe / name) for name in ("c.png", "f.png"))
    view = replace(look, pieces=dress.pieces)
    in_look, alone = (outfits.search(Query(analysis=analysis)) for analysis in (view, dress))
    assert in_look.ids.tolist() == alone.ids.tolist() and in_look.scores == pytest.approx(alone.scores)
    assert found(outfits, Query(analysis=view), k=1) == ["f dress"]
    assert found(outfits, Query(analysis=view, whole_look=True), k=1) == ["c"]
