"""The filters in force, each with the place that lacks it and the place that asks the opposite."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date, timedelta
from typing import Literal, NamedTuple

from fashion_browser.imaging.colours import COLOUR_NAMES
from fashion_browser.library.query import ANY_DATE, Counts, DateRange
from fashion_browser.library.sentences.reading import read_words
from fashion_browser.translation import N_, _
from fashion_browser.ui.browse.state.headings import title_of
from fashion_browser.ui.browse.state.outline import Outline
from fashion_browser.ui.browse.state.place import FACETS, Place
from fashion_browser.ui.browse.state.rows import facet_text, stars_text
from fashion_browser.wording import comma_list, plural

DateField = Literal["taken", "added"]
_DATES: dict[DateField, tuple[str, str, str]] = {
    "taken": (N_("taken {first} to {last}"), N_("taken since {first}"), N_("taken until {last}")),
    "added": (N_("added {first} to {last}"), N_("added since {first}"), N_("added until {last}")),
}
_ROLE_ICONS = {"kind": "t-shirt", "tag": "tag", "words": "quotes"}


class Condition(NamedTuple):
    text: str
    removed: Place
    turned: Place | None = None
    icon: str | None = None
    swatch: str | None = None
    excluded: bool = False


def conditions_of(place: Place, outline: Outline, counts: Counts) -> Iterator[Condition]:
    filters = place.filters
    if place.colour:
        text = _("like {colour}").format(colour=place.colour.hex)
        yield Condition(text, place.changed(colour=None), swatch=place.colour.hex)
    if place.is_search or outline.search_of(place):  # Otherwise the title names them.
        for folder in filters.folders:
            yield Condition(folder.name, place.toggled("folders", folder), icon="folder")
        if board := outline.board_of(place):
            yield Condition(board.name, place.filtered(board=None), icon="bookmark-simple")
    if filters.photos is not None:
        text = plural("{count} chosen photo", "{count} chosen photos", len(filters.photos))
        yield Condition(text, place.filtered(photos=None), icon="selection")
    for facet in FACETS:
        for name in sorted(getattr(filters, facet)):
            swatch = COLOUR_NAMES.get(name) if facet == "colours" else None
            ways = place.toggled(facet, name), place.turned(facet, name)
            yield Condition(facet_text(facet, name), *ways, swatch=swatch)
    for name in sorted(filters.without):
        facet = next((facet for facet in FACETS if name in getattr(counts, facet)), "tags")
        text = _("not {name}").format(name=facet_text(facet, name))
        yield Condition(text, place.toggled(facet, name), place.turned(facet, name), excluded=True)
    if filters.stars:
        yield Condition(stars_text(filters.stars), place.filtered(stars=0), icon="star-fill")
    for field, (between, since, until) in _DATES.items():
        first, last = getattr(filters, field)
        if first or last:
            text = _(between if first and last else since if first else until).format(first=first, last=last)
            yield Condition(text, place.filtered(**{field: ANY_DATE}), icon="calendar-blank")


def date_choices(today: date) -> dict[str, DateRange]:
    year = today.year
    return {
        _("Any time"): ANY_DATE,
        _("Today"): DateRange(today),
        _("Last 7 days"): DateRange(today - timedelta(6)),
        _("Last 30 days"): DateRange(today - timedelta(29)),
        _("This year"): DateRange(date(year, 1, 1), date(year, 12, 31)),
        _("Last year"): DateRange(date(year - 1, 1, 1), date(year - 1, 12, 31)),
    }


def suggested_name(place: Place, outline: Outline, counts: Counts) -> str:
    conditions = [condition.text for condition in conditions_of(place, outline, counts)]
    return comma_list([*filter(None, [place.words]), *conditions]) or title_of(place, outline)


def readings_of(place: Place) -> list[list[Condition]]:
    """How the words were read, a list for each garment. Empty where none of them was recognised."""
    phrases = read_words(place.words)
    if all(phrase.role == "words" and not phrase.excluded for phrase in phrases):
        return []
    garments = defaultdict(list)
    for phrase in phrases:
        garments[phrase.garment].append(
            Condition(
                _("not {name}").format(name=phrase.text) if phrase.excluded else phrase.text,
                place.changed(words=phrase.removed),
                place.changed(words=phrase.turned),
                _ROLE_ICONS.get(phrase.role),
                COLOUR_NAMES.get(phrase.name) if phrase.role == "colour" else None,
                phrase.excluded,
            )
        )
    return [*garments.values()]
