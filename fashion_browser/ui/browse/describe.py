"""What Browse says, without Qt: the library's overview, the sidebar's rows, titles and filter chips."""

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from pathlib import Path
from typing import Literal, NamedTuple, cast

from fashion_browser import vocabulary
from fashion_browser.imaging.colours import COLOUR_NAMES
from fashion_browser.inference.spaces import EVEN_COLOUR_WEIGHT
from fashion_browser.library.edits.searches import SavedSearch
from fashion_browser.library.library import Library
from fashion_browser.library.query import ANY_DATE, Counts, DateRange, Filters
from fashion_browser.library.records import MOST_STARS, Board, FolderRecord, KeptAside
from fashion_browser.library.search.sentences import read_words
from fashion_browser.translation import N_, _
from fashion_browser.ui.browse.labels import KINDS_IN_ORDER, ModelLabels, completions
from fashion_browser.ui.browse.result_set import SORTED_BY_KIND, ResultSet, is_of_kind
from fashion_browser.ui.browse.state import CANVAS, COMPARE, GRID, MAP, BrowseState, Facet
from fashion_browser.wording import (
    colour_text,
    comma_list,
    label_text,
    label_title,
    photo_count,
    piece_count,
    plural,
)

LABEL_FACETS: tuple[Facet, ...] = ("kinds", "categories", "attributes", "tags", "colours")
FIRST_SHOWN = 6


class ViewLabel(NamedTuple):
    title: str
    icon: str


VIEWS = {
    GRID: ViewLabel(N_("Grid"), "squares-four"),
    CANVAS: ViewLabel(N_("Canvas"), "stack"),
    MAP: ViewLabel(N_("Map"), "map-trifold"),
    COMPARE: ViewLabel(N_("Compare"), "scales"),
}


@dataclass(frozen=True)
class Node:
    """A row of one of the sidebar's trees."""

    key: Hashable
    text: str
    icon: str | None = None
    children: tuple["Node", ...] = ()
    look: Literal["plain", "section", "check", "quiet", "warning"] = "plain"
    open: bool = False  # Until the user closes it.
    tooltip: str = ""


@dataclass(frozen=True)
class More:
    """The key of a section's "more…" row."""

    section: Hashable


def facet_text(facet: Facet, name: str) -> str:
    """Returns a filter value as it is shown. The user's tags show as they were typed."""
    return name if facet == "tags" else label_title(name) if facet == "kinds" else label_text(name)


def stars_text(minimum: int) -> str:
    if minimum == MOST_STARS:
        return plural("{count} star", "{count} stars", minimum)
    return plural("{count} star or more", "{count} stars or more", minimum)


def filter_rows(
    counts: Counts,
    filters: Filters,
    labels: ModelLabels,
    kinds: Collection[str],
    typed: str,
    limits: Mapping[Hashable, int],
) -> tuple[Node, ...]:
    """Returns the filter tree's sections, with only the rows that match the `typed` text.

    `kinds` are those that a search is for. A row's key is its facet and its name. `limits` has the row limit
    of each section that was expanded.
    """
    typed = typed.strip()

    def is_offered(facet: Facet, name: str) -> bool:
        if facet not in ("categories", "attributes"):
            return True
        if typed:
            return labels.is_informative(name)
        repeats_kind = facet == "categories" and name.lower() in counts.kinds
        has_photos = getattr(counts, facet)[name] > 0
        return has_photos and not repeats_kind and labels.is_informative(name) and labels.fits(name, kinds)

    def section(title: str, facet: Facet, names: Iterable[str]) -> Node:
        key, photos = (facet, title), getattr(counts, facet)
        chosen = (getattr(filters, facet) | filters.without).intersection(names)
        if typed and vocabulary.folded(typed) not in vocabulary.folded(title):
            names = completions(names, typed)
        offered = [name for name in names if name in chosen or is_offered(facet, name)]
        ranked = sorted(offered, key=lambda name: (-photos[name], name))
        # Once a kind is chosen, the others make room for its groups.
        limit = limits.get(key, 0 if facet == "kinds" and filters.kinds and not typed else FIRST_SHOWN)
        listed = [n for i, n in enumerate(ranked) if i < limit or n in chosen or len(ranked) == limit + 1]
        if facet == "kinds":
            listed.sort(key=KINDS_IN_ORDER.index)
        rows = [Node((facet, name), facet_text(facet, name), look="check") for name in listed]
        if rest := len(ranked) - len(listed):
            rows.append(Node(More(key), _("{count:,} more…", count=rest), look="quiet"))
        # The vocabulary's groups start closed, as there are a dozen.
        is_open = facet != "attributes" or bool(typed or chosen or labels.custom.intersection(listed))
        # The typed text is part of the key, so a matching section opens even if the user had closed it.
        return Node((*key, typed), title, children=tuple(rows), look="section", open=is_open)

    # A number of stars that would show the same photos as the one above it is left out.
    levels = range(MOST_STARS, 0, -1) if not typed else ()
    stars = [n for n in levels if counts.stars.get(n, 0) > counts.stars.get(n + 1, 0) or n == filters.stars]
    ratings = tuple(Node(("stars", n), stars_text(n), look="check") for n in stars)
    sections = [
        section(_("Piece"), "kinds", counts.kinds),
        Node("stars", _("Stars"), children=ratings, look="section", open=True),
        section(_("Your tags"), "tags", counts.tags),
        section(_("Category"), "categories", counts.categories),
        *(section(title, "attributes", names) for title, names in labels.grouped(counts.attributes).items()),
    ]
    return tuple(section for section in sections if section.children)


def kinds_sought(state: BrowseState, piece_kind: str | None) -> set[str]:
    """Returns the kinds that a search is for: the query piece's, or those that its words name."""
    if state.photo is not None:
        return {piece_kind} if piece_kind else set()
    named = [phrase for phrase in read_words(state.words) if phrase.role == "kind" and not phrase.excluded]
    return {kind for phrase in named for word in phrase.words for kind in word.kinds}


@dataclass(frozen=True)
class LibraryOverview:
    """The library's folders, boards, saved searches and totals, as the sidebar shows them."""

    loaded: bool = False
    photos: int = 0
    skipped: int = 0
    not_downloaded: int = 0
    kept_aside: tuple[KeptAside, ...] = ()  # Tags and boards of photos whose files have gone or changed.
    folders: dict[Path, FolderRecord] = field(default_factory=dict)
    boards: dict[int, Board] = field(default_factory=dict)
    searches: tuple[SavedSearch, ...] = ()
    taught: tuple[str, ...] = ()  # The tags that are predicted from a user's examples.
    folder_rows: tuple[Node, ...] = ()  # Built off the UI thread, as there may be thousands.

    def board_of(self, state: BrowseState) -> Board | None:
        return self.boards.get(state.filters.board or -1)

    def folder_of(self, state: BrowseState) -> FolderRecord | None:
        return self.folders.get(next(iter(state.filters.folders))) if state.filters.folders else None

    def search_of(self, state: BrowseState) -> SavedSearch | None:
        in_grid = replace(state, view=GRID)
        return next((saved for saved in self.searches if state.with_saved_search(saved) == in_grid), None)

    def offline_folder(self, state: BrowseState) -> FolderRecord | None:
        """Returns the folder in view if it is offline, or the first one if the whole library is."""
        roots = [self.folders[cast(Path, node.key)] for node in self.folder_rows]
        folders = [in_view] if (in_view := self.folder_of(state)) else roots
        return folders[0] if folders and all(folder.offline for folder in folders) else None

    def has_lost(self, state: BrowseState, before: "LibraryOverview") -> bool:
        """Whether the state's board was deleted or its folder has moved. A new folder isn't listed yet."""
        had_folder = before.folder_of(state) or (state.filters.folders and not before.loaded)
        lost_board = state.filters.board is not None and not self.board_of(state)
        return lost_board or bool(had_folder and not self.folder_of(state))


def load_overview(library: Library, before: LibraryOverview) -> LibraryOverview:
    """Reads the overview. Unchanged folder rows are reused, so the UI thread can compare them by identity."""
    folders = library.folders.tree()
    rows, in_cloud = _folder_rows(folders), len(library.folders.not_downloaded())
    return LibraryOverview(
        loaded=True,
        photos=library.photos.count(),
        skipped=library.photos.skipped_count() - in_cloud,
        not_downloaded=in_cloud,
        kept_aside=tuple(library.kept_aside.all()),
        folders={folder.path: folder for folder in folders},
        boards={board.id: board for board in library.boards.all()},
        searches=tuple(library.searches.all()),
        taught=tuple(library.teaching.names()),
        folder_rows=before.folder_rows if rows == before.folder_rows else rows,
    )


def _folder_rows(folders: list[FolderRecord]) -> tuple[Node, ...]:
    children: dict[Path | None, list[Node]] = defaultdict(list)
    for folder in reversed(folders):
        path, is_root = folder.path, folder.path == folder.root
        node = Node(path, path.name or str(path), "folder", tuple(children[path][::-1]), tooltip=str(path))
        if folder.offline:
            tooltip = _("{folder} is offline", folder=path)
            node = replace(node, icon="link-break", look="warning", tooltip=tooltip)
        children[None if is_root else path.parent].append(node)
    return tuple(children[None][::-1])


SWATCH = "swatch"
_SIMILAR = {
    SWATCH: N_("Garments in this print"),
    "top": N_("Similar tops"),
    "outerwear": N_("Similar outerwear"),
    "dress": N_("Similar dresses"),
    "skirt": N_("Similar skirts"),
    "trousers": N_("Similar trousers"),
    "shorts": N_("Similar shorts"),
    "jumpsuit": N_("Similar jumpsuits"),
    "underwear": N_("Similar underwear"),
    "swimwear": N_("Similar swimwear"),
    "legwear": N_("Similar socks and tights"),
    "shoes": N_("Similar shoes"),
    "bag": N_("Similar bags"),
    "hat": N_("Similar hats"),
    "belt": N_("Similar belts"),
    "scarf": N_("Similar scarves"),
    "glasses": N_("Similar glasses"),
    "jewellery": N_("Similar jewellery"),
    "other": N_("Similar pieces"),
    "collar": N_("Similar collars"),
    "sleeve": N_("Similar sleeves"),
    "waistline": N_("Similar waistlines"),
    "hem": N_("Similar hems"),
}


def title_text(state: BrowseState, overview: LibraryOverview, kind: str | None = None) -> str:
    """Returns the heading for a state. `kind` is the kind of the query's piece, or SWATCH."""
    board = overview.board_of(state)
    if saved := overview.search_of(state):
        return saved.name
    if state.photo is not None:
        if focus := state.part or kind:
            title = _(_SIMILAR[focus])
        elif state.box:
            title = _("Similar to the box")
        else:
            title = _("Similar looks") if state.whole_look else _("Similar garments")
        if not (state.colour_weight or state.words or state.part or kind == SWATCH):
            title = _("{similar}, in any colour", similar=title)
        steered = _("{similar}, but “{words}”", similar=title, words=state.words)
        return steered if state.words else title
    if state.like_board:
        liked = overview.boards.get(state.like_board)
        return _("Like “{board}”", board=liked.name if liked else "")
    if state.words:
        return _("“{words}”", words=state.words)
    if state.colour:
        return _("Garments in this {colour}", colour=colour_text(state.colour.name))
    if state.duplicates or board:
        return board.name if board else _("Duplicates")
    if state.filters.photos is not None:
        return _("Chosen photos")
    return comma_list([folder.name or str(folder) for folder in state.filters.folders]) or _("All photos")


_CLOSE = 0.3  # Under this similarity, pieces share little but their kind and colour.


def result_headings(results: ResultSet) -> dict[int, str]:
    """Returns the headings in a search's grid, by row: over related kinds, and where nothing is close."""
    state, headings = results.state, {}
    if results.scores is None or not len(results.ids):
        return {}
    if results.leading_kind:
        alike = [is_of_kind(piece, results.leading_kind) for piece in results.pieces]
        if (count := sum(alike[:SORTED_BY_KIND])) < len(alike[:SORTED_BY_KIND]):
            headings[count] = _("Related pieces") if count else _("None was found. These pieces are related.")
        if len(alike) > SORTED_BY_KIND and not all(alike):
            headings[SORTED_BY_KIND] = _("Less alike")
    by_piece_alone = results.leading_kind and state.colour_weight == EVEN_COLOUR_WEIGHT
    if by_piece_alone and results.scores.max() < _CLOSE:
        headings.setdefault(0, _("Nothing is close. These are the nearest."))
    return headings


def count_text(results: ResultSet) -> str:
    """Returns the count that stands beside the heading."""
    if not (len(results.ids) or results.total):
        return ""
    if results.groups is not None:
        photos, groups = photo_count(len(results.ids)), len(results.identical)
        return plural("{photos} in {count} group", "{photos} in {count} groups", groups, photos=photos)
    if not results.state.is_search:
        return photo_count(len(results.ids))
    if results.searched < results.total:
        return _("searched {done:,} of {total:,}", done=results.searched, total=results.total)
    return plural("searched {count} photo", "searched {count} photos", results.total)


def empty_message(results: ResultSet, *, has_photos: bool, indexing: bool) -> tuple[str, str]:
    """Returns a title and a next step for an empty grid."""
    state, filters = results.state, results.state.filters
    if not (has_photos or indexing):
        next_step = _("Add a folder, or drop one here. Your photos are never changed or moved.")
        return _("No photos yet"), next_step
    if results.problem:
        return _("Nothing was found"), results.problem
    if state.is_filtered:
        return _("No photo passes these filters"), _("Take one of them off to see more.")
    if state.duplicates:
        return _("No duplicates"), _("Exact, resized and recompressed copies would be grouped here.")
    if filters.board is not None and not results.total:
        return _("This board is empty"), _("Go to All photos, and drag some onto the board's name.")
    if indexing:
        return _("Indexing has begun"), _("Photos and results appear here as they come.")
    if state.is_search:
        return _("Nothing similar was found"), _("Try another search, or add more photos.")
    return _("No photos in this folder"), _("Photos saved into it will appear here.")


DateField = Literal["taken", "added"]
_DATES: dict[DateField, tuple[str, str, str]] = {
    "taken": (N_("taken {first} to {last}"), N_("taken since {first}"), N_("taken until {last}")),
    "added": (N_("added {first} to {last}"), N_("added since {first}"), N_("added until {last}")),
}
_ROLE_ICONS = {"kind": "t-shirt", "tag": "tag", "words": "quotes"}


class FilterChip(NamedTuple):
    """A filter in force or a search phrase, with the states that removing or inverting it lead to."""

    text: str
    removed: BrowseState
    inverted: BrowseState | None = None
    icon: str | None = None
    swatch: str | None = None
    excluded: bool = False
    note: str = ""


def filter_chips(state: BrowseState, overview: LibraryOverview, counts: Counts) -> Iterator[FilterChip]:
    """Yields a chip for each filter in force."""
    filters = state.filters
    if state.colour:
        text = _("like {colour}", colour=state.colour.hex)
        yield FilterChip(text, state.with_changes(colour=None), swatch=state.colour.hex)
    if state.is_search or overview.search_of(state):  # Otherwise the title names them.
        for folder in filters.folders:
            yield FilterChip(folder.name, state.toggled("folders", folder), icon="folder")
        if board := overview.board_of(state):
            yield FilterChip(board.name, state.with_filters(board=None), icon="bookmark-simple")
    if filters.photos is not None:
        text = plural("{count} chosen photo", "{count} chosen photos", len(filters.photos))
        yield FilterChip(text, state.with_filters(photos=None), icon="selection")
    for facet in LABEL_FACETS:
        for name in sorted(getattr(filters, facet)):
            swatch = COLOUR_NAMES.get(name) if facet == "colours" else None
            targets = state.toggled(facet, name), state.inverted(facet, name)
            yield FilterChip(facet_text(facet, name), *targets, swatch=swatch)
    for name in sorted(filters.without):
        facet = next((facet for facet in LABEL_FACETS if name in getattr(counts, facet)), "tags")
        text = _("not {name}", name=facet_text(facet, name))
        yield FilterChip(text, state.toggled(facet, name), state.inverted(facet, name), excluded=True)
    if filters.stars:
        yield FilterChip(stars_text(filters.stars), state.with_filters(stars=0), icon="star-fill")
    for date_field, (between, since, until) in _DATES.items():
        first, last = getattr(filters, date_field)
        if first or last:
            text = _(between if first and last else since if first else until, first=first, last=last)
            yield FilterChip(text, state.with_filters(**{date_field: ANY_DATE}), icon="calendar-blank")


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


def suggested_name(state: BrowseState, overview: LibraryOverview, counts: Counts, title: str) -> str:
    """Returns a name under which to save a search: what it looks for, and its filters."""
    filters = [chip.text for chip in filter_chips(state, overview, counts)]
    subject = state.words if state.photo is None else title
    return comma_list([subject, *filters] if subject else filters) or title


def phrase_chips(state: BrowseState, label_counts: Mapping[str, int]) -> list[list[FilterChip]]:
    """Returns the search words as chips, a list for each garment, or nothing if none was recognised.

    `label_counts` has the number of pieces with each label.
    """
    phrases = read_words(state.words)
    if all(phrase.role == "words" and not phrase.excluded for phrase in phrases):
        return []
    garments = defaultdict(list)
    for phrase in phrases:
        text = _("not {name}", name=phrase.text) if phrase.excluded else phrase.text
        targets = state.with_changes(words=phrase.removed), state.with_changes(words=phrase.turned)
        swatch = COLOUR_NAMES.get(phrase.name) if phrase.role == "colour" else None
        count = None if phrase.excluded or phrase.role == "words" else label_counts.get(phrase.words[0].id)
        note = "" if count is None else piece_count(count)
        chip = FilterChip(text, *targets, _ROLE_ICONS.get(phrase.role), swatch, phrase.excluded, note)
        garments[phrase.garment_number].append(chip)
    return [*garments.values()]


def typed_class(state: BrowseState, classes: Iterable[str]) -> tuple[str, BrowseState] | None:
    """Returns a user's class that was typed but means nothing as a word, and the state that filters by it."""
    free = [
        phrase.text for phrase in read_words(state.words) if phrase.role == "words" and not phrase.excluded
    ]
    for name in sorted(classes, key=len, reverse=True):
        pattern = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)", re.IGNORECASE)
        if any(map(pattern.search, free)):
            rest = " ".join(pattern.sub("", state.words).split())
            return name, state.with_changes(words=rest).requiring("categories", name)
    return None


def added_to_board(board: Board, count: int) -> str:
    return plural(
        "Added {count} photo to “{board}”.", "Added {count} photos to “{board}”.", count, board=board.name
    )


def tags_title(photos: int) -> str:
    return plural("Tags of {count} photo", "Tags of {count} photos", photos)
