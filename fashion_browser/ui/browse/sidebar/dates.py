"""Filtering by when photos were taken, or added to the library."""

from collections.abc import Callable
from datetime import date
from functools import partial
from typing import cast

from PySide6.QtCore import QDate
from PySide6.QtWidgets import QDateEdit, QFormLayout, QMenu, QWidget

from fashion_browser.library.query import DateRange
from fashion_browser.translation import _
from fashion_browser.ui.browse.browse import Browse
from fashion_browser.ui.browse.state.conditions import DateField, date_choices
from fashion_browser.ui.dialogs import Dialog
from fashion_browser.ui.widgets import Label, named


def date_menu(browse: Browse) -> QMenu:
    menu = QMenu(_("Filter by date"), browse.page)
    titles: dict[DateField, str] = {"taken": _("Date taken"), "added": _("Date added")}
    for field, title in titles.items():
        choices = menu.addMenu(title)
        choices.aboutToShow.connect(partial(_list_choices, browse, field, choices))
    return menu


def _list_choices(browse: Browse, field: DateField, menu: QMenu) -> None:
    """Afresh each time, since the window may stay open overnight."""
    navigator = browse.navigator
    now: DateRange = getattr(navigator.place.filters, field)

    def choose(dates: DateRange) -> None:
        navigator.visit(navigator.place.filtered(**{field: dates}))

    menu.clear()
    for text, dates in date_choices(date.today()).items():
        action = menu.addAction(text, partial(choose, dates))
        action.setCheckable(True)
        action.setChecked(dates == now)
    menu.addSeparator()
    menu.addAction(_("Between…"), lambda: _ask_range(browse.page, menu.title(), now, choose))


def _ask_range(parent: QWidget, title: str, start: DateRange, choose: Callable[[DateRange], None]) -> None:
    today, form = date.today(), QFormLayout()
    days = {_("From"): start.first or today.replace(month=1, day=1), _("To"): start.last or today}
    fields = [named(QDateEdit(QDate(day.year, day.month, day.day)), name) for name, day in days.items()]
    for field in fields:
        field.setDisplayFormat("yyyy-MM-dd")
        form.addRow(field.accessibleName(), field)
    dialog = Dialog(parent, title, Label(title, "heading"), form, accept=_("Filter"))
    dialog.accepted.connect(
        lambda: choose(DateRange(*sorted(cast(date, x.date().toPython()) for x in fields)))
    )
    dialog.open()
