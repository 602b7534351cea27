"""Searches by print, by cut and by a box, with the shipped model on drawn garments."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from fashion_browser.demo.designs import DYES, accents_for, choose_design, tiled, weave
from fashion_browser.demo.scenes import draw_flat
from fashion_browser.errors import ModelError
from fashion_browser.garments import Box
from fashion_browser.library.query import Query
from fashion_browser.ui import dialogs
from fashion_browser.ui.browse.photo_views import MatchDialog
from tests.ui.browse.helpers import similarities


def design(category, pattern, dye, seed):
    rng = np.random.default_rng(seed)
    chosen = choose_design(rng, [category])
    return replace(
        chosen, pattern=pattern, fabric="cotton", colour=DYES[dye], accents=accents_for(DYES[dye], rng)
    )


DESIGNS = {
    "checked dress": design("Dress", "lattice", "burgundy", 1),
    "its colourway": design("Dress", "solid", "sage", 1),
    "other dress": design("Dress", "floral", "burgundy", 6),
    "checked skirt": design("Skirt", "lattice", "camel", 2),
    "plain skirt": design("Skirt", "solid", "burgundy", 3),
    "striped tee": design("Tee", "striped", "black", 4),
}


@pytest.fixture
def shop(open_browser, real_model, tmp_path):
    (folder := tmp_path / "shop").mkdir()
    for name, chosen in DESIGNS.items():
        draw_flat(chosen, np.random.default_rng(0), 320).image.convert("RGB").save(folder / f"{name}.png")
    tiled(weave(DESIGNS["checked skirt"], 6), (300, 300)).save(folder / "swatch.png")
    browser = open_browser(folder, model=real_model)
    browser.photos, browser.names = folder, lambda: [path.stem for path in browser.shown]
    return browser


def test_a_swatch_is_no_skirt_and_finds_garments_in_its_print(shop, tmp_path):
    tiled(weave(DESIGNS["checked skirt"], 9), (320, 240)).save(tmp_path / "cloth.png")
    shop.drop(tmp_path / "cloth.png")
    assert (shop.panel.status.text(), shop.tags) == ("This is a swatch.", {})
    assert shop.page.heading.title.text() == "Garments in this print"
    assert set(shop.names()[:2]) == {"checked dress", "checked skirt"}
    assert shop.library.analyze(shop.photos / "swatch.png").to_json()["swatch"]


def test_one_click_finds_a_pieces_print_or_its_colourways_and_another_goes_back(shop):
    shop.drop(shop.photos / "checked dress.png")
    focus, title, usual = shop.panel.focus, shop.page.heading.title, shop.names()
    shop.click(focus.by_print)
    assert (title.text(), shop.names()[0]) == ("Garments in this print", "checked skirt")
    saved = shop.library.searches.save("Checks", shop.page.browse.navigator.state.query())
    assert shop.library.searches.get(saved.id).query.by_print

    shop.click(focus.colourways)
    assert (title.text(), shop.names()[0]) == ("Similar dresses, in any colour", "its colourway")
    assert (focus.colourways.strong, focus.by_print.strong, focus.weight.value()) == (True, False, 0)
    shop.click(focus.colourways)
    assert (title.text(), shop.names()) == ("Similar dresses", usual)


def test_a_swatch_shows_its_colours_and_returns_from_its_whole_look(shop):
    shop.drop(shop.photos / "swatch.png")
    assert shop.panel.colours.swatches
    shop.click(shop.panel.pieces.whole)
    assert not shop.panel.focus.by_print.strong
    shop.click(shop.panel.focus.by_print)
    assert shop.page.heading.title.text() == "Garments in this print"


def test_why_it_matched_leads_with_what_was_searched_by(shop):
    def explained():
        shop.click_photo(0)
        shop.choose("Search", "Why it matched")
        dialog = next(dialog for dialog in shop.page.findChildren(MatchDialog) if dialog.isVisible())
        scores = similarities(dialog)
        dialog.close()
        assert next(iter(scores.values())) == pytest.approx(100 * shop.page.results.photos.scores[0], abs=1)
        return [*scores]

    shop.drop(shop.photos / "swatch.png")
    assert explained() == ["print", "colour"]
    shop.drop(shop.photos / "checked dress.png")
    assert explained()[0] == "overall"
    shop.click(shop.panel.focus.by_print)
    assert explained()[0] == "print"
    shop.click(shop.panel.focus.colourways)
    assert explained()[0] == "cut"


def test_a_saved_search_is_named_for_what_it_seeks(shop, monkeypatch):
    monkeypatch.setattr(dialogs, "ask_text", lambda _parent, _title, _label, suggestion: suggestion)
    shop.drop(shop.photos / "checked dress.png")
    shop.click(shop.panel.focus.by_print)
    shop.choose("Search", "Save")
    assert [saved.name for saved in shop.library.searches.all()] == ["Garments in this print"]


def test_a_picture_with_no_pieces_can_be_searched_by_its_print_too(shop, tmp_path):
    Image.linear_gradient("L").save(tmp_path / "gradient.png")
    shop.drop(tmp_path / "gradient.png")
    assert not shop.panel.focus.colourways.isVisible()
    shop.click(shop.panel.focus.by_print)
    assert shop.page.heading.title.text() == "Garments in this print"
    assert shop.names()[0] in ("plain skirt", "its colourway")


def test_a_box_is_searched_as_the_kind_that_it_holds(shop):
    shop.page.browse.navigator.search_photo(path := shop.photos / "plain skirt.png")
    shop.settle()
    shop.page.browse.navigator.search_photo(path, box=Box(*shop.panel.photo.chosen_piece.box))
    shop.settle()
    assert (shop.page.heading.title.text(), shop.names()[0]) == ("Similar skirts", "checked skirt")


def test_a_model_without_pieces_says_that_it_cant_search_by_print(browser, stranger):
    with pytest.raises(ModelError, match="can't search by print"):
        browser.library.search(Query(stranger, by_print=True))
