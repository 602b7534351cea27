"""The menu entries for tags and stars."""

from PySide6.QtGui import QAction

from fashion_browser.library.edits.remarks import MOST_STARS
from fashion_browser.translation import _
from fashion_browser.ui.browse.browse import Browse
from fashion_browser.ui.browse.panel.tag_dialog import TagDialog
from fashion_browser.wording import plural


def add_tag_commands(browse: Browse) -> None:
    commands, edits = browse.commands, browse.edits

    def filtered_tag() -> str | None:
        tags = browse.navigator.place.filters.tags
        return next(iter(tags)) if len(tags) == 1 else None

    def rate(stars: int) -> QAction:
        text = plural("{count} star", "{count} stars", stars) if stars else _("No stars")
        return commands.on(browse.target_ids, text, lambda ids: edits.set_stars(ids, stars), str(stars))

    tags = commands.on(
        browse.target_ids, _("Tags…"), lambda ids: TagDialog(browse, ids).open(), "Ctrl+T", "tag"
    )
    stars = [rate(stars) for stars in range(MOST_STARS + 1)]
    rating = commands.submenu(lambda: browse.target_ids() is not None, _("Stars"), "star", stars)
    commands.add("edit/tags photo/keep footer/keep", tags)
    commands.add("edit/tags photo/keep", rating.menuAction())
    commands.add(
        "edit/tags",
        commands.on(filtered_tag, _("Rename or merge this tag…"), edits.rename_tag),
        commands.on(browse.target_ids, _("Restore predicted tags"), edits.reset_tags),
    )
    commands.add("tag", commands.on(lambda: commands.tag, _("Rename or merge…"), edits.rename_tag))
