"""A place in words: its title, its count, and why it is empty."""

from fashion_browser.translation import N_, _
from fashion_browser.ui.browse.state.found import Found
from fashion_browser.ui.browse.state.outline import Outline
from fashion_browser.ui.browse.state.place import Place
from fashion_browser.wording import comma_list, label_text, photo_count, plural

_SIMILAR = {
    "top": N_("Similar tops"),
    "outerwear": N_("Similar outerwear"),
    "dress": N_("Similar dresses"),
    "skirt": N_("Similar skirts"),
    "trousers": N_("Similar trousers"),
    "shorts": N_("Similar shorts"),
    "shoes": N_("Similar shoes"),
    "bag": N_("Similar bags"),
    "hat": N_("Similar hats"),
    "collar": N_("Similar collars"),
    "sleeve": N_("Similar sleeves"),
    "waistline": N_("Similar waistlines"),
    "hem": N_("Similar hems"),
}


def title_of(place: Place, outline: Outline, kind: str | None = None) -> str:
    """`kind` is that of the query's piece."""
    board = outline.board_of(place)
    if saved := outline.search_of(place):
        return saved.name
    if place.photo is not None:
        whole = _("Similar looks") if place.whole_look else _("Similar garments")
        focus = place.part or kind
        title = _(_SIMILAR[focus]) if focus else _("Similar to the box") if place.box else whole
        return (
            _("{similar}, but “{words}”").format(similar=title, words=place.words) if place.words else title
        )
    if place.like_board:
        liked = outline.boards.get(place.like_board)
        return _("Like “{board}”").format(board=liked.name if liked else "")
    if place.words:
        return _("“{words}”").format(words=place.words)
    if place.colour:
        return _("Garments in this {colour}").format(colour=label_text(place.colour.name))
    if place.duplicates or board:
        return board.name if board else _("Duplicates")
    if place.filters.photos is not None:
        return _("Chosen photos")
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


def why_empty(found: Found, *, has_photos: bool, indexing: bool) -> tuple[str, str]:
    """A title, and what to do next."""
    place, filters = found.place, found.place.filters
    if not (has_photos or indexing):
        return _("No photos yet"), _(
            "Add a folder, or drop one here. Your photos are never changed or moved."
        )
    if found.problem:
        return _("Nothing was found"), found.problem
    if place.is_narrowed:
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
