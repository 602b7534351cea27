"""Why a box is suspect, or missed."""

from fashion_browser.curation.annotation_features import FoundPiece
from fashion_browser.curation.audit.findings import NONE, Finding
from fashion_browser.curation.audit.reasons.entry import Entry, because, labelled
from fashion_browser.curation.edits.annotation import CATEGORY, DELETED, set_box
from fashion_browser.garments import Box
from fashion_browser.translation import _
from fashion_browser.wording import label_text


def unboxed(entry: Entry) -> Finding:
    piece = _piece(entry)
    name = piece.kind if entry.suggested == NONE else entry.audit.dataset.schema.categories[entry.suggested]
    return entry.make(
        name="missing",
        given=None,
        suggested={CATEGORY: name, **set_box(piece.box)},
        reason=_("a garment has no box; it looks like {name}").format(name=label_text(name)),
        remedy=_("Add a box: {name}").format(name=label_text(name)),
        change={CATEGORY: name, **set_box(piece.box)},
        adds=True,
        box=piece.box,
    )


def empty(entry: Entry) -> Finding:
    return _deleting(entry, "empty", _("no such garment was found in its box"))


def doubled(entry: Entry) -> Finding:
    dataset = entry.audit.dataset
    if dataset.categories[entry.row] == dataset.categories[entry.target] or not dataset.category(
        entry.target
    ):
        return _deleting(entry, "doubled", _("another box marks the same garment"))
    evidence = _("another box, labelled {name}, marks the same garment")
    return _deleting(entry, "doubled", evidence.format(name=label_text(dataset.category(entry.target))))


def loose(entry: Entry) -> Finding:
    dataset, box = entry.audit.dataset, _piece(entry).box
    return entry.make(
        name="loose",
        given=set_box(dataset.box(entry.row)),
        suggested=set_box(box),
        reason=_about(entry, _("its box is much larger than the garment")),
        remedy=_("Tighten the box"),
        change=set_box(box),
    )


def _piece(entry: Entry) -> FoundPiece:
    piece = entry.audit.pieces[entry.audit.dataset.photo_of[entry.row]][entry.target]
    return piece._replace(box=Box(*map(round, piece.box)))


def _deleting(entry: Entry, name: str, evidence: str) -> Finding:
    return entry.make(
        name=name,
        given=entry.audit.dataset.category(entry.row) or None,
        suggested="delete",
        reason=_about(entry, evidence),
        remedy=_("Delete the box"),
        change={DELETED: True},
    )


def _about(entry: Entry, evidence: str) -> str:
    given = entry.audit.dataset.category(entry.row)
    return because(given and labelled(given), evidence)
