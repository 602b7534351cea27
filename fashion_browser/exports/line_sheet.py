"""A line sheet's options, and its pictures and captions. `line_sheet_pages` paints it."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from PIL import Image

from fashion_browser.desk.canvas import Page
from fashion_browser.desk.cutouts import load_item_image
from fashion_browser.desk.pieces import describe_region
from fashion_browser.errors import LibraryError, PhotoError
from fashion_browser.exports.photos import check_not_empty
from fashion_browser.garments import CLOTHES, PIECE_KINDS, label_key
from fashion_browser.imaging.colours import FAMILIES, Colour
from fashion_browser.library.edits.boards import CanvasItem
from fashion_browser.library.library import Library
from fashion_browser.library.records import PieceRef, SkippedFile
from fashion_browser.library.storage.regions import BLANK_WHOLE, Region
from fashion_browser.library.storage.user_edits import main_garment, match_pieces
from fashion_browser.progress import Progress, no_progress
from fashion_browser.translation import N_, _
from fashion_browser.wording import label_text, label_title

CAPTIONS = {
    "name": N_("File name"),
    "category": N_("Category"),
    "tags": N_("Tags"),
    "colours": N_("Colour chips"),
    "note": N_("Note"),
}
GROUPINGS = {
    "none": N_("Nothing"),
    "kind": N_("Kind of piece"),
    "category": N_("Category"),
    "colour": N_("Colour"),
    "folder": N_("Folder"),
}
MAX_PER_PAGE = 48
MOST_PICTURES = {".png": 400, ".pdf": 2000}
_MOST_WORN = 3
_LEAST_CHIP = 0.15  # A smaller share is mostly skin or backdrop.


@dataclass(frozen=True)
class LineSheet:
    title: str = ""
    page: Page = field(default_factory=Page)
    per_page: int = 12
    grouping: str = "none"
    captions: tuple[str, ...] = ("name", "category", "tags", "colours")
    font: str = ""


@dataclass(frozen=True)
class SheetEntry:
    """A picture, and every caption that it could have."""

    load: Callable[[int], Image.Image | None]  # Takes the longer side. No picture leaves a grey box.
    aspect: float = 0.75
    name: str = ""
    category: str = ""
    tags: Sequence[str] = ()
    colours: Sequence[Colour] = ()
    note: str = ""
    heading: str = ""  # Its group's heading.


def write_line_sheet(
    library: Library,
    pictures: Sequence[CanvasItem],
    sheet: LineSheet,
    out: Path,
    progress: Progress = no_progress,
    force: bool = False,
) -> list[SkippedFile]:
    """Writes a PDF, or one long PNG. An offline photo appears as its thumbnail."""
    from fashion_browser.exports.line_sheet_pages import write_pages  # It loads Qt.

    check_count(len(pictures), out.suffix.lower())
    skipped: list[SkippedFile] = []
    with library.output_file(out, force=force) as draft:
        write_pages(draft, sheet, entries_of(library, pictures, sheet.grouping, skipped.append), progress)
    return list(dict.fromkeys(skipped))


def check_count(count: int, suffix: str) -> None:
    """Refuses a sheet that this kind of file can't hold."""
    if suffix not in MOST_PICTURES:
        raise LibraryError(_("A line sheet is a PDF or a PNG; give its name one of those endings."))
    check_not_empty(count)
    if count > MOST_PICTURES[suffix]:
        reason = _("A {format} line sheet holds up to {most:,} photos; choose fewer.")
        raise LibraryError(reason.format(format=suffix[1:].upper(), most=MOST_PICTURES[suffix]))


def entries_of(
    library: Library,
    pictures: Sequence[CanvasItem],
    grouping: str,
    skip: Callable[[SkippedFile], object] = lambda _file: None,
) -> list[SheetEntry]:
    """Returns the entries group by group, and otherwise in the pictures' order."""

    def load(item: CanvasItem, path: Path, side: int) -> Image.Image | None:
        try:
            return load_item_image(library, item, side).image
        except PhotoError as error:
            skip(SkippedFile(path, str(error)))
            return None

    groups: dict[str, list[SheetEntry]] = {}
    ids = [item.photo or 0 for item in pictures]
    photos = zip(pictures, library.photos.records(ids), library.pieces.regions(ids), strict=True)
    for item, record, (whole, *pieces) in photos:
        region = _region_shown(item.piece, whole, pieces)
        labels = describe_region(library, region, whole)
        chips = [colour for colour in labels.colours if colour.share >= _LEAST_CHIP]
        clothes = [] if item.piece else [piece for piece in pieces if piece.kind in CLOTHES]
        worn = [labels, *(describe_region(library, piece, whole) for piece in clothes[1:_MOST_WORN])]
        if len(worn) > 1:  # An outfit's caption has its garments, and the main colour of each.
            chips = [colour for garment in worn for colour in garment.colours[:1]]
        group = {
            "kind": region.kind or "",
            "category": labels.category,
            "colour": chips[0].family if chips else "",
            "folder": str(record.path.parent),
        }.get(grouping, "")
        entry = SheetEntry(
            partial(load, item, record.path),
            item.width / item.height,
            record.path.stem,
            " · ".join(dict.fromkeys(label_title(garment.category) for garment in worn if garment.category)),
            [*labels.tags, *map(label_text, labels.attributes)],
            chips,
            record.note,
        )
        groups.setdefault(group, []).append(entry)
    headings = _headings(list(groups), grouping)
    return [replace(entry, heading=heading) for group, heading in headings.items() for entry in groups[group]]


def _region_shown(piece: PieceRef | None, whole: Region, pieces: list[Region]) -> Region:
    """Returns the region that describes a picture. A whole photo goes by its main garment."""
    refs = [region.ref for region in pieces]
    if piece is None:
        main = pieces[main_garment(refs)] if pieces else whole
        return whole._replace(kind=main.kind, palette=main.palette)
    position = match_pieces(refs, [piece])[piece]
    return BLANK_WHOLE._replace(kind=piece.kind) if position is None else pieces[position]


def _headings(groups: list[str], grouping: str) -> dict[str, str]:
    """Returns each group's heading, in the order of the sheet."""
    if grouping == "none":
        return {"": ""}
    if grouping == "folder":
        names = Counter(Path(folder).name for folder in groups)
        # Seasons have subfolders of the same names.
        depths = {folder: 2 if names[Path(folder).name] > 1 else 1 for folder in sorted(groups)}
        return {folder: " / ".join(Path(folder).parts[-depth:]) for folder, depth in depths.items()}
    usual = {"kind": PIECE_KINDS, "colour": FAMILIES}.get(grouping)
    ordered = usual or sorted(filter(None, groups), key=lambda name: label_key(label_title(name)))
    return {name: label_title(name) or _("Other") for name in (*ordered, "") if name in groups}
