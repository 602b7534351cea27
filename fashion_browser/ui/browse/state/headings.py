"""A place in words: its title, its count, its filters, and why it is empty."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from fashion_browser.imaging.colours import FAMILIES
from fashion_browser.library.query import NO_FILTERS
from fashion_browser.library.records import Board
from fashion_browser.translation import N_, _
from fashion_browser.ui.browse.state.found import Found
from fashion_browser.ui.browse.state.place import Place
from fashion_browser.ui.browse.state.rows import facet_text
from fashion_browser.wording import comma_list, label_text, photo_count, plural

_SIMILAR_PARTS = {
    "collar": N_("Similar collars"),
    "sleeve": N_("Similar sleeves"),
    "waistline": N_("Similar waistlines"),
    "hem": N_("Similar hems"),
}


class Condition(NamedTuple):
    """A filter in force."""

    text: str
    without: Place
    icon: str | None = None
    swatch: str | None = None


def title_of(place: Place, board: Board | None) -> str:
    if place.photo is not None:
        whole = _("Similar to the box") if place.box else _("Similar garments")
        title = _(_SIMILAR_PARTS[place.part]) if place.part else whole
        return (
            _("{similar}, but “{words}”").format(similar=title, words=place.words) if place.words else title
        )
    if place.words:
        return _("“{words}”").format(words=place.words)
    if place.colour:
        return _("Garments in this {colour}").format(colour=label_text(place.colour.family))
    if place.duplicates or board:
        return board.name if board else _("Duplicates")
    return comma_list([folder.name or str(folder) for folder in place.filters.folders]) or _("All photos")


def count_of(found: Found) -> str:
    if not (len(found.ids) or found.total):
        return ""
    if found.groups is not None:
        photos = photo_count(len(found.ids))
        return plural(
            "{photos} in {count} group", "{photos} in {count} groups", len(found.exact), photos=photos
        )
    if not found.place.is_search:
        return photo_count(len(found.ids))
    if found.searched < found.total:
        return _("searched {done:,} of {total:,}").format(done=found.searched, total=found.total)
    return plural("searched {count} photo", "searched {count} photos", found.total)


def conditions_of(place: Place, board: Board | None) -> Iterator[Condition]:
    if place.colour:
        text = _("like {colour}").format(colour=place.colour.hex)
        yield Condition(text, place.changed(colour=None), swatch=place.colour.hex)
    if place.is_search:  # Otherwise the title names them.
        for folder in place.filters.folders:
            yield Condition(folder.name, place.toggled("folders", folder), "folder")
        if board:
            yield Condition(board.name, place.filtered(board=None), "bookmark-simple")
    for facet in ("categories", "attributes", "tags", "colours"):
        for name in sorted(getattr(place.filters, facet)):
            swatch = FAMILIES[name][0] if facet == "colours" and name in FAMILIES else None
            yield Condition(facet_text(facet, name), place.toggled(facet, name), swatch=swatch)


def why_empty(found: Found, *, has_photos: bool, indexing: bool) -> tuple[str, str]:
    """A title, and what to do next."""
    place, filters = found.place, found.place.filters
    if not (has_photos or indexing):
        return _("No photos yet"), _(
            "Add a folder, or drop one here. Your photos are never changed or moved."
        )
    if found.problem:
        return _("Nothing was found"), found.problem
    if replace(filters, folders=frozenset(), board=None) != NO_FILTERS:
        return _("No photo passes these filters"), _("Take one of them off to see more.")
    if place.duplicates:
        return _("No duplicates"), _("Exact, resized and recompressed copies would be grouped here.")
    if filters.board is not None and not found.total:
        return _("This board is empty"), _("Go to All photos, and drag some onto the board's name.")
    if indexing:
        return _("Indexing has begun"), _("Photos and results appear here as they come.")
    if place.is_search:
        return _("Nothing similar was found"), _("Try another search, or add more photos.")
    return _("No photos in this folder"), _("Photos saved into it will appear here.")
