"""Saving a search, which then has a row in the sidebar."""

from dataclasses import replace
from functools import partial

from fashion_browser.library.edits.searches import SavedSearch
from fashion_browser.translation import _
from fashion_browser.ui import dialogs
from fashion_browser.ui.browse.browse import Browse
from fashion_browser.ui.browse.state.conditions import suggested_name
from fashion_browser.ui.browse.state.pieces import lasting_choice
from fashion_browser.ui.browse.state.place import Place


def add_search_commands(browse: Browse) -> None:
    commands, navigator, outline = browse.commands, browse.navigator, browse.outline
    searches = browse.context.library.searches

    def save(place: Place) -> None:
        suggestion = suggested_name(place, outline.latest, outline.counts)
        if name := dialogs.ask_text(browse.page, _("Save this search"), _("Name of the search:"), suggestion):
            said = _("Saved the search “{name}”. It stays current as photos are added.").format(name=name)
            analysis, index = browse.photo.analysis, browse.photo.chosen
            piece = (
                None
                if place.piece is None or analysis is None or index is None
                else lasting_choice(analysis, index)
            )
            browse.edits.apply(
                partial(searches.save, name, replace(place.query(), piece=piece), place.filters), said
            )
            navigator.amend(piece=piece)

    def rename(saved: SavedSearch) -> None:
        if name := dialogs.ask_text(browse.page, _("Rename search"), _("Name of the search:"), saved.name):
            said = _("Renamed the search to “{name}”.").format(name=name)
            browse.edits.apply(partial(searches.rename, saved.id, name), said)

    def delete(saved: SavedSearch) -> None:
        said = _("Deleted the search “{name}”.").format(name=saved.name)
        browse.edits.apply(partial(searches.delete, saved.id), said)

    def unsaved() -> Place | None:
        return navigator.place if navigator.place.is_worth_saving and not outline.search else None

    commands.add(
        "search/saved heading", commands.on(unsaved, _("Save this search…"), save, "Ctrl+S", "push-pin")
    )
    commands.add(
        "search/saved search-row",
        commands.on(lambda: outline.search, _("Rename search…"), rename),
        commands.on(lambda: outline.search, _("Delete search"), delete),
    )
