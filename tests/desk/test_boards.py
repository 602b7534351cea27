from itertools import combinations

import numpy as np
import pytest
from PIL import Image

from fashion_browser.desk.boards import add_pieces, as_cut_outs, examples_of, palette_items, read_canvas
from fashion_browser.desk.canvas import bounds
from fashion_browser.desk.pieces import load_region, matching_piece
from fashion_browser.errors import LibraryError
from fashion_browser.garments import Box
from fashion_browser.imaging.colours import Colour
from fashion_browser.library.query import Filters, Query
from fashion_browser.library.records import PieceRef


def pieces(library, kind):
    table = library.pieces.table(Filters(kinds=frozenset({kind})))
    return table.records(range(len(table)))


def test_pieces_added_one_by_one_fill_rows_and_move_nothing(library):
    board, before = library.boards.create("Board", library.photos.ids()[:2]).id, []
    for piece in pieces(library, "skirt"):
        add_pieces(library, board, [piece])
        items, unsaved = read_canvas(library, board)
        assert items[: len(before)] == before and not unsaved
        before = items
    assert not any(bounds([one]).intersection(bounds([other])).area for one, other in combinations(items, 2))
    assert 0.8 < bounds(items).width / bounds(items).height < 3
    assert [item.cut_out for item in items] == [False] * 2 + [True] * 14


def test_a_board_s_palette_and_search_go_by_the_pieces_shown_and_not_their_photos(library):
    board = library.boards.create("Board").id
    with pytest.raises(LibraryError, match="nothing to search by"):
        examples_of(library, board)
    add_pieces(library, board, pieces(library, "skirt")[:3])
    items, _ = read_canvas(library, board)
    assert [Colour.parse(swatch.colour).family for swatch in palette_items(library, items)] == ["blue"]
    results = library.search(Query(examples=examples_of(library, board)), k=10)
    assert {piece.kind for piece in results.pieces} == {"skirt"}


def test_a_whole_photo_is_cut_down_to_its_first_piece_where_it_lies(library):
    board = library.boards.create("Board", [pieces(library, "bag")[0].photo]).id
    _, (whole,) = read_canvas(library, board)
    (cut,) = as_cut_outs(library, [whole])
    assert (cut.id, cut.x, cut.y, cut.piece.kind, cut.cut_out) == (
        whole.id,
        whole.x,
        whole.y,
        "outerwear",
        True,
    )


def test_a_piece_is_found_again_after_its_box_and_kind_have_changed(library):
    analysis = library.analyze(pieces(library, "bag")[0].photo)
    assert matching_piece(analysis, PieceRef("shorts", Box(0.05, 0.3, 0.9, 0.7))).kind == "skirt"
    assert matching_piece(analysis, PieceRef("skirt", Box(0.4, 0.4, 0.5, 0.5))) is None


def test_a_picture_comes_from_the_original_or_else_says_that_it_didn_t(library):
    skirt = pieces(library, "skirt")[0]
    for gone in (False, True):
        image, from_thumbnail = load_region(library, library.photos.record(skirt.photo), skirt.box, 900)
        red, _, blue = np.asarray(image.resize((1, 1), Image.Resampling.BOX))[0, 0].tolist()
        assert from_thumbnail == gone and blue > 2 * red
        library.photos.record(skirt.photo).path.unlink(missing_ok=True)
