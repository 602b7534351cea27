import numpy as np
import pytest
from PySide6.QtCore import QPointF

from fashion_browser.garments import PIECE_KINDS
from fashion_browser.imaging.overlay import shown_landmarks
from fashion_browser.library.query import Query
from fashion_browser.ui import dialogs
from fashion_browser.ui.browse.state import piece_refs
from fashion_browser.wording import colour_text, label_text
from tests.library.outfits import BandModel, outfit
from tests.ui.browse.helpers import ALT, CONTROL, LEFT, Key, found_by, on_screen


@pytest.fixture
def looks(open_browser, tiny_model_dir, tmp_path):
    """Outfits whose pieces are known, with the first selected."""
    (tmp_path / "photos").mkdir()
    worn = (
        ("red top", "blue trousers", "black shoes"),
        ("blue top", "white trousers"),
        ("green dress", "black shoes"),
        ("white top", "blue trousers"),
    )
    for seed, pieces in enumerate(worn):
        (tmp_path / "photos" / f"{seed}.png").write_bytes(outfit(*pieces, seed=seed))
    browser = open_browser(tmp_path / "photos", model=BandModel(tiny_model_dir))
    browser.click_photo(0)
    return browser


def spot_on(view, index):
    """Where a click means this piece, and none of its parts."""
    box = view.pieces[index].box
    spots = [
        on_screen(view, x, y)
        for x in np.linspace(box.x1, box.x2, 15)
        for y in np.linspace(box.y1, box.y2, 15)
    ]
    return next(s for s in spots if view.piece_at(QPointF(s)) == index and not view.part_at(QPointF(s)))


def draw_box(browser, x1, y1, x2, y2):
    view, photo = browser.panel.view, browser.panel.photo.decoded
    start, end = (on_screen(view, x * photo.width, y * photo.height) for x, y in ((x1, y1), (x2, y2)))
    browser.qtbot.mousePress(view, LEFT, pos=start)
    browser.qtbot.mouseMove(view, end)
    browser.qtbot.mouseRelease(view, LEFT, pos=end)
    browser.settle()


def test_a_piece_is_outlined_chosen_and_searched_by_pointer_and_by_keys(looks):
    panel, view, photo = looks.panel, looks.panel.view, looks.records[0]
    pieces = panel.photo.pieces
    assert [chip.label for chip in panel.pieces.chips] == ["Top", "Trousers", "Shoes"]
    looks.qtbot.mouseMove(view, spot_on(view, 1))
    assert (view.hovered_piece, panel.pieces.chips[1].lit) == (1, True)

    looks.click(view, spot_on(view, 1))
    assert looks.page.heading.title.text() == "Similar trousers"
    expected = looks.library.search(Query(photo.id, piece=1))
    assert looks.shown == found_by(looks, Query(photo.id, piece=1))[1:]
    assert [looks.grid.thumbnail(row).data.piece for row in range(len(looks.shown))] == [*expected.pieces[1:]]
    assert [chip.strong for chip in panel.pieces.chips].index(True) == view.chosen_piece == 1
    assert [swatch.text() for swatch in panel.colours.swatches] == [
        colour_text(c.name) for c in pieces[1].analysis.colours
    ]
    assert view.markers == list(shown_landmarks(pieces[1].analysis, ()))

    cropped = looks.grid.thumbnail(0).image
    looks.press(Key.Key_K, CONTROL)
    assert looks.grid.thumbnail(0).image != cropped

    looks.press(Key.Key_Up, ALT)
    assert view.chosen_piece == 0
    looks.press(Key.Key_0, ALT)
    assert (view.chosen_piece, looks.page.heading.title.text()) == (None, "Similar looks")
    assert looks.shown == found_by(looks, Query(photo.id, whole_look=True))[1:]


def test_the_query_s_kind_comes_first_and_related_kinds_under_a_heading_of_their_own(looks):
    second = looks.records[1].id
    looks.library.corrections.rename(second, looks.library.pieces.of([second])[0][0].ref, "outerwear")
    looks.click(looks.panel.pieces.chips[0])
    grid, kinds = looks.grid, [piece.kind for piece in looks.page.results.photos.pieces]
    assert (kinds[:2], grid.source.headings()[1]) == (["top", "outerwear"], "Related pieces")
    assert grid.cell_rect(1).left() == grid.cell_rect(0).left()
    looks.click_photo(1)
    assert looks.page.browse.selection.current == second


def test_pieces_are_renamed_redrawn_removed_and_added_with_undo(looks):
    def pieces():
        return piece_refs(looks.panel.photo.whole_analysis)

    found = pieces()
    other = next(kind for kind in PIECE_KINDS if kind not in dict(found))
    looks.choose_in_menu_of(looks.panel.pieces.chips[0], "Rename", other.capitalize())
    assert dict(pieces())[other] == pytest.approx(found[0].box)

    looks.choose("Edit", "Correct the pieces", other.capitalize(), "Redraw")
    draw_box(looks, 0.1, 0.2, 0.6, 0.7)
    assert dict(pieces())[other] == pytest.approx((0.1, 0.2, 0.6, 0.7), abs=0.02)
    assert not looks.page.navigator.state.is_search
    looks.choose("Edit", "Correct the pieces", other.capitalize(), "Remove")
    assert len(pieces()) == len(found) - 1
    for _step in range(3):
        looks.choose("Edit", "Undo")
    assert pieces() == found

    draw_box(looks, 0.5, 0.1, 0.9, 0.4)
    looks.choose("Edit", "Correct the pieces", "Add the box", other.capitalize())
    looks.restart()
    assert looks.panel.photo.chosen_piece.kind == other
    assert len(pieces()) == len(found) + 1


def test_filters_hold_within_a_piece_and_show_it(looks):
    filters = looks.page.sidebar.filters
    looks.click_row(filters.tree, ("kinds", "trousers"))
    looks.click(filters.colours["white"])
    assert [path.name for path in looks.shown] == ["1.png"]
    looks.click_photo(0)
    assert looks.panel.photo.chosen_piece.kind == looks.grid.thumbnail(0).data.piece.kind == "trousers"


def test_a_category_typed_for_the_trousers_changes_their_kind_caption_and_filters_and_nothing_else(looks):
    photo, tree = looks.records[0], looks.page.sidebar.filters.tree
    before, listed = looks.library.pieces.of([photo.id])[0], looks.shown
    looks.click(looks.panel.tags.lines["Worn with"][0])
    trousers = {label_text(tag.name) for tag in looks.library.tags.of([before[1]])}
    assert set(looks.tags) == trousers and looks.shown == listed

    looks.enter(looks.panel.tags.field, "skirt")
    top, skirt, shoes = looks.library.pieces.of([photo.id])[0]
    assert (top, shoes, skirt.kind, skirt.category) == (before[0], before[2], "skirt", "Skirt")
    assert [chip.label for chip in looks.panel.pieces.chips] == ["Top", "Skirt", "Shoes"]
    assert looks.tags["Skirt"].strong
    looks.click_row(tree, ("kinds", "skirt"))
    assert (looks.shown, looks.grid.caption(0).title) == ([photo.path], "Skirt")

    looks.choose("Edit", "Undo")
    assert (looks.library.pieces.of([photo.id])[0], looks.shown) == (before, [])


def test_a_selection_of_pieces_is_tagged_without_the_rest_of_their_photos(looks):
    looks.click_row(looks.page.sidebar.filters.tree, ("kinds", "trousers"))
    looks.choose("Edit", "Select all")
    looks.enter(looks.panel.tags.field, "Jeans")
    pieces = [piece for worn in looks.library.pieces.of(looks.page.results.photos.ids) for piece in worn]
    given = [x.kind for x in pieces if any(tag.source == "user" for tag in looks.library.tags.of([x]))]
    assert (given, looks.tags["Jeans"].note) == (["trousers"] * 3, "3")


def test_results_go_on_a_board_as_their_pieces_and_the_board_finds_others(looks, monkeypatch):
    looks.click(looks.panel.pieces.chips[1])
    looks.click_photo(0)
    result = looks.records[0]
    monkeypatch.setattr(dialogs, "ask_text", lambda *_: "Trousers")
    looks.choose("Board", "Add to board", "New board")
    (board,) = looks.library.boards.all()
    (item,), _unplaced = looks.library.canvases.read(board.id)
    assert (item.photo, item.piece.kind) == (result.id, "trousers")

    looks.click_row(looks.page.sidebar.places, board.id)
    looks.choose("Board", "More like")
    assert looks.page.heading.title.text() == "Like “Trousers”"
    assert looks.shown and result.path not in looks.shown
