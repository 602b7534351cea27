import json
from datetime import date
from pathlib import Path

from fashion_browser.garments import Box
from fashion_browser.imaging.colours import Colour
from fashion_browser.library.query import DateRange, Filters
from fashion_browser.library.records import PieceRef
from fashion_browser.ui.browse.state import BrowseState, state_from_json, state_to_json


def test_every_field_of_a_place_survives_json():
    filters = Filters(
        kinds=frozenset({"bag"}),
        without=frozenset({"floral"}),
        folders=frozenset({Path("/photos")}),
        stars=3,
        taken=DateRange(date(2024, 1, 1), None),
    )
    state = BrowseState(
        Path("/a.jpg"),
        Box(1, 2, 3, 4),
        PieceRef("bag", Box(0, 0, 1, 1)),
        colour=Colour.parse("navy"),
        filters=filters,
        view="map",
    )
    assert state_from_json(json.loads(json.dumps(state_to_json(state)))) == state


def test_a_choice_is_wanted_excluded_or_neither_and_never_both():
    wanted = BrowseState().toggled("colours", "black")
    excluded = wanted.inverted("colours", "black")
    assert excluded.filters == Filters(without=frozenset({"black"}))
    assert excluded.inverted("colours", "black") == wanted
    assert excluded.toggled("colours", "black") == BrowseState()
