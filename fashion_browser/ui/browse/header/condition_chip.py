"""A filter in force, or a word as it was read."""

from functools import partial

from fashion_browser.translation import _
from fashion_browser.ui.browse.shared.navigator import Navigator
from fashion_browser.ui.browse.state.conditions import Condition
from fashion_browser.ui.controls.chip import Chip


def condition_chip(navigator: Navigator, condition: Condition) -> Chip:
    """A click turns it round, where that means anything, and its cross removes it."""
    turn = (
        _("Click to ask for these instead.") if condition.excluded else _("Click to leave these out instead.")
    )
    return Chip(
        condition.text,
        partial(navigator.visit, condition.turned or condition.removed),
        icon=condition.icon,
        swatch=condition.swatch,
        strong=not condition.excluded,
        excluded=condition.excluded,
        remove=partial(navigator.visit, condition.removed),
        hint=turn if condition.turned else _("Remove"),
    )
