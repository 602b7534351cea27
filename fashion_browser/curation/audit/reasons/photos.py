"""Why a whole photo is suspect."""

from fashion_browser.curation.audit.findings import Finding
from fashion_browser.curation.audit.reasons.entry import Entry, because, labelled
from fashion_browser.curation.edits.annotation import EXCLUDED
from fashion_browser.translation import _
from fashion_browser.wording import label_text


def leak(entry: Entry) -> Finding:
    own, theirs = (entry.audit.dataset.splits[row] for row in (entry.row, entry.target))
    reason = _("it is in the {own} split, and a copy of it is in the {other} split")
    return _excluding(entry, "split", own, reason.format(own=label_text(own), other=label_text(theirs)))


def unreadable(entry: Entry) -> Finding:
    return _excluding(entry, "photo", None, entry.audit.table.errors[entry.row])


def no_garment(entry: Entry) -> Finding:
    given = entry.audit.dataset.category(entry.row)
    reason = because(given and labelled(given), _("no garment was found in the photo"))
    return _excluding(entry, "photo", given or None, reason)


def _excluding(entry: Entry, name: str, given: str | None, reason: str) -> Finding:
    remedy = _("Exclude the photo")
    return entry.make(
        name=name, given=given, suggested="exclude", reason=reason, remedy=remedy, change={EXCLUDED: True}
    )
