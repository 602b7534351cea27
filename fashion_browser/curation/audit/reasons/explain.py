"""From an entry of an audit's ranking to its `Finding`."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from fashion_browser.curation.audit.findings import CATEGORY_TARGET, FIELDS, Fault, Finding, blank_chances
from fashion_browser.curation.audit.reasons import boxes, labels, landmarks, photos
from fashion_browser.curation.audit.reasons.entry import Entry
from fashion_browser.curation.audit.report import Audit
from fashion_browser.curation.edits.annotation import is_about_photo

_WORDING: dict[Fault, Callable[[Entry], Finding]] = {
    Fault.CHOICE: labels.choice,
    Fault.TAG: labels.tag,
    Fault.TAG_SWAP: labels.tag_swap,
    Fault.DISPLACED: landmarks.displaced,
    Fault.SWAPPED: landmarks.swapped,
    Fault.OUTSIDE: landmarks.outside,
    Fault.CHOICE_CONFLICT: labels.choice_conflict,
    Fault.TAG_CONFLICT: partial(labels.tag, conflict=True),
    Fault.LEAK: photos.leak,
    Fault.UNREADABLE: photos.unreadable,
    Fault.NO_GARMENT: photos.no_garment,
    Fault.UNLABELLED: labels.unlabelled,
    Fault.UNBOXED: boxes.unboxed,
    Fault.EMPTY_BOX: boxes.empty,
    Fault.LOOSE_BOX: boxes.loose,
    Fault.DOUBLED_BOX: boxes.doubled,
}


def explain(audit: Audit, entry: np.void) -> Finding:
    dataset, fault, topic = audit.dataset, Fault(entry["fault"]), audit.topic(entry)
    row, target, suggested = map(int, entry[["row", "target", "suggested"]].item())
    field = "category" if (fault, target) == (Fault.CHOICE, CATEGORY_TARGET) else FIELDS[fault]
    make = partial(Finding, row, dataset.paths[row], field, score=float(entry["score"]), topic=topic)
    if not is_about_photo(topic):
        make = partial(make, annotation=dataset.ids[row], box=dataset.box(row))
    if entry["blank"]:
        make = partial(make, chance=float(blank_chances(entry)))
    if fault in (Fault.CHOICE_CONFLICT, Fault.TAG_CONFLICT, Fault.LEAK):
        make = partial(make, copies=tuple(dataset.paths[other] for other in audit.copies_of(row)))
    return _WORDING[fault](Entry(audit, row, target, suggested, make))


def explain_all(audit: Audit, entries: np.ndarray | None = None) -> Iterator[Finding]:
    return (explain(audit, entry) for entry in (audit.entries if entries is None else entries))
