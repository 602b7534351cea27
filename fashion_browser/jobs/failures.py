"""Failures that the trainer's libraries report in their own words."""

from fashion_browser.translation import N_, _

DISK_FULL = N_("The disk is full; free some space and resume, or lower the feature cache's limit.")
_MEMORY = N_("The trainer ran out of memory; close other programs and resume, or choose a smaller backbone.")
_PACKAGE = N_("A package that the trainer needs is missing; install the “train” extra again.")
_SIGNS = {
    DISK_FULL: ("no space left", "not enough space", "quota exceeded"),
    _MEMORY: ("memoryerror", "out of memory", "allocate memory", "bad_alloc"),
    _PACKAGE: ("modulenotfounderror", "importerror"),
}


def known_failure(text: str) -> str | None:
    return next((_(said) for said, signs in _SIGNS.items() if any(map(text.lower().count, signs))), None)
