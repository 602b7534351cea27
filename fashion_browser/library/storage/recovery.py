"""Bringing a damaged library back from its backups."""

import sqlite3
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path

from fashion_browser.errors import LibraryError
from fashion_browser.files import write_atomically
from fashion_browser.library.storage.backups import backups_in, number_of
from fashion_browser.library.storage.connections import hold_open, is_sound, read_only
from fashion_browser.library.storage.formats import migrations
from fashion_browser.translation import _


def recover(folder: Path) -> str:
    """Sets damaged files aside, unchanged, and restores the newest sound backup. Says what it did.

    The library must be closed. Index it afterwards: photos whose features survive aren't analysed again.
    """
    folder = folder.absolute()
    catalog, features = folder / migrations.CATALOG_FILE, folder / migrations.FEATURES_FILE
    aside = folder / f"damaged-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"
    news = []
    try:
        if not _is_whole(catalog) or (
            features.exists() and not is_sound(features, scripts=migrations.FEATURES)
        ):
            with closing(_hold_alone(folder)):
                if features.exists() and not is_sound(features, scripts=migrations.FEATURES):
                    _set_aside(features, aside)
                    news.append(_("The photos will be analysed again."))
                if not _is_whole(catalog):
                    news.append(_restore(catalog, aside))
    except (OSError, sqlite3.Error) as error:
        message = _(
            "The library in {folder} can't be recovered ({cause}); "
            "close other programs that use it, free some space, and try again."
        )
        raise LibraryError(message.format(folder=folder, cause=error)) from error
    if aside.exists():
        news.append(_("What was damaged is kept in {folder}.").format(folder=aside))
    return " ".join(news) or _("The library isn't damaged, so nothing was changed.")


def _hold_alone(folder: Path) -> sqlite3.Connection:
    """Whoever has it open would go on writing to the files that are set aside."""
    try:
        return hold_open(folder, alone=True)
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
        message = _(
            "The library in {folder} is open elsewhere; close its window and commands, then recover it."
        )
        raise LibraryError(message.format(folder=folder)) from error


def _restore(catalog: Path, aside: Path) -> str:
    backups = backups_in(catalog.parent)
    sound = list(filter(_is_whole, backups))
    backup = max(sound, key=lambda path: (number_of(path), _last_edit(path), path.name), default=None)
    _set_aside(catalog, aside)
    if not backup:
        for unusable in backups:
            _set_aside(unusable, aside)
        return _("There was no backup to restore, so the library starts empty.")
    write_atomically(catalog, backup.read_bytes())
    made = datetime.fromtimestamp(backup.stat().st_mtime)
    return _("Your tags, boards and label edits are back, as of {time}.").format(
        time=f"{made:%Y-%m-%d %H:%M}"
    )


def _last_edit(backup: Path) -> tuple[int, int]:
    """Orders the first release's backups, which have no number. Revisions rise whatever the clock does."""
    with suppress(sqlite3.Error), closing(read_only(backup)) as connection:
        sql = "SELECT (SELECT coalesce(max(id), 0) FROM revisions), (SELECT count(*) FROM label_edits)"
        return connection.execute(sql).fetchone()
    return 0, 0


def _is_whole(path: Path) -> bool:
    return path.exists() and bool(path.stat().st_size) and is_sound(path)


def _set_aside(path: Path, folder: Path) -> None:
    # The journal goes first: left behind by a crash here, it would be applied to the restored file.
    for file in (path.with_name(path.name + suffix) for suffix in ("-wal", "-shm", "")):
        if file.exists():
            folder.mkdir(exist_ok=True)
            file.rename(folder / file.name)
