"""What each wording starts from."""

from collections.abc import Callable
from typing import NamedTuple

from fashion_browser.curation.audit.findings import Finding
from fashion_browser.curation.audit.report import Audit
from fashion_browser.translation import _
from fashion_browser.wording import label_text


class Entry(NamedTuple):
    audit: Audit
    row: int
    target: int
    suggested: int
    make: Callable[..., Finding]  # With the fields that every fault fills alike.


def labelled(name: str) -> str:
    return _("labelled {name}").format(name=label_text(name))


def because(given: str, evidence: str) -> str:
    return _("{given}; {evidence}").format(given=given, evidence=evidence) if given else evidence
