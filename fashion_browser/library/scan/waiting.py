"""The list of waiting work, and a person's answers to it."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path

from fashion_browser.errors import LibraryError
from fashion_browser.library.edits.history import History, Step
from fashion_browser.library.records import KeptAside, LikelyFile
from fashion_browser.library.scan.likeness import Likeness
from fashion_browser.library.scan.pictures import Pictures
from fashion_browser.library.storage import heirs, photo_rows
from fashion_browser.library.storage.catalog import Catalog, Change, State
from fashion_browser.library.storage.database import Ids
from fashion_browser.library.storage.heirs import Comparison, Links
from fashion_browser.library.storage.labels import Labels, verdicts_of
from fashion_browser.library.storage.paths import as_path, is_within, stored_path
from fashion_browser.library.storage.photo_rows import CatalogPhoto
from fashion_browser.library.storage.work_rows import Edit, names_in, rows_of, write
from fashion_browser.translation import _

_MOST_LIKELY_FILES = 3


class WaitingWork:
    """The work that is kept aside because its photo has no file. A photo is named by its former id."""

    def __init__(self, catalog: Catalog, history: History) -> None:
        self._catalog, self._database, self._history = catalog, catalog.database, history

    def all(self) -> list[KeptAside]:
        """Returns it with its likeliest new files. The sure ones come first, and those with none last."""
        if not (ids := heirs.waiting(self._database)):
            return []
        with self._database.reading() as connection:
            labels, verdicts = Labels(connection).by_id, verdicts_of(connection, ids)
            board_names, boards = names_in(connection, "boards"), defaultdict(list)
            for board, former in rows_of(connection, "board_photos", "photo", ids):
                boards[former].append(board_names[board])
        root_of = cache(self._catalog.root_of)
        found = [
            KeptAside(
                former.id,
                former.path,
                tuple(labels[label].name for label, present in verdicts[former.id].items() if present),
                tuple(boards[former.id]),
                files,
            )
            for former, files in self._likely_files(photo_rows.by_ids(self._database, ids)).items()
            # Work that a copy carries, or whose folder was removed on purpose, matters only with an offer.
            if files or (not former.heir and root_of(former.folder))
        ]
        return sorted(found, key=lambda kept: (not kept.sure, not kept.likely))

    def under(self, path: Path) -> list[KeptAside]:
        """Returns the work that was on this file, or in this folder, the latest first."""
        place = as_path(stored_path(path))
        if found := [kept for kept in self.all() if kept.former_path.is_relative_to(place)]:
            return sorted(found, key=lambda kept: -kept.former)
        raise LibraryError(_("Nothing is kept aside for {path}; check its name.").format(path=path))

    def give_back_for(self, named: Ids, in_folders: Ids) -> int:
        """Gives photos the work that is offered to them, and returns how many got any.

        A photo that is named only by its folder gets none that merely looks like it.
        """
        named_ids, folder_ids, files = set(named), set(in_folders), dict[int, int]()
        offers = [(kept, file) for kept in self.all() for file in kept.likely]
        offers.sort(key=lambda offer: (not offer[1].sure, offer[1].path != offer[0].former_path))
        for kept, file in offers:
            plain = file.sure or file.path == kept.former_path
            if plain and (file.photo in named_ids or file.photo in folder_ids):
                files.setdefault(kept.former, file.photo)
        for photo in named_ids - set(files.values()):
            alike = {x.former: file for x, file in offers if file.photo == photo and x.former not in files}
            if len(alike) > 1:
                message = _("{path} looks like several photos that have gone; choose one with --from.")
                raise LibraryError(message.format(path=alike.popitem()[1].path))
            files |= dict.fromkeys(alike, photo)
        self.give_to(files)
        return len(set(files.values()))

    def give_back_sure(self) -> int:
        """Gives back all the work whose new file is beyond doubt, and returns for how many photos."""
        files = {kept.former: kept.likely[0].photo for kept in self.all() if kept.sure}
        self.give_to(files)
        return len(files)

    def give_to(self, files: Mapping[int, int]) -> None:
        """Gives each photo's work to the photo that a person has chosen, as one step for Undo."""
        waiting = set(heirs.waiting(self._database))
        chosen = {former: photo for former, photo in files.items() if former in waiting}
        moves = Pictures(self._catalog).box_moves(chosen)

        def step(change: Change) -> Step:
            before = heirs.links_of(change.connection, chosen)
            heirs.set_links(change, {former: before[former]._replace(replaced_by=0) for former in chosen})
            return partial(_restore, before, heirs.pass_on(change, chosen, moves))

        if chosen:
            self._history.do(_("Give back tags and boards"), step, list(chosen.values()))

    def dismiss(self, *formers: int) -> None:
        """Takes work off the list. It still returns if its picture does."""

        def step(change: Change) -> Step:
            links = heirs.links_of(change.connection, formers)
            return _restore({x: links[x]._replace(dismissed=True) for x in formers}, {}, change)

        if formers:
            self._history.do(_("Dismiss old tags"), step)

    def _likely_files(self, formers: list[CatalogPhoto]) -> dict[CatalogPhoto, tuple[LikelyFile, ...]]:
        by_former: dict[int, dict[int, Comparison]] = {
            x.id: {x.replaced_by: Comparison(x.id, x.replaced_by, Likeness.DIFFERENT, 0)} for x in formers
        }
        with self._database.reading() as connection:
            for comparison in heirs.comparisons_of(connection, (x.id for x in formers if not x.heir)):
                by_former[comparison.former][comparison.candidate] = comparison
            ids = {candidate for comparisons in by_former.values() for candidate in comparisons}
            with_work = heirs.with_work(connection, ids)
        files = {x.id: x for x in photo_rows.by_ids(self._database, ids) if x.state <= State.OFFLINE}
        likely = {}
        for former in formers:
            ranked = [
                ((sure, took_name, agreement), LikelyFile(file.id, file.path, sure))
                for _former, candidate, likeness, agreement in by_former[former.id].values()
                if (file := files.get(candidate))
                for sure, took_name in [(likeness == Likeness.SAME, candidate == former.replaced_by)]
                if sure or _may_be_an_edit(former, file, likeness, has_work=candidate in with_work)
            ]
            ranked.sort(key=lambda pair: pair[0], reverse=True)
            likely[former] = tuple(file for _rank, file in ranked[:_MOST_LIKELY_FILES])
        return likely


def _may_be_an_edit(former: CatalogPhoto, file: CatalogPhoto, likeness: int, *, has_work: bool) -> bool:
    """Returns whether a file is worth offering, though it isn't surely the same picture."""
    if file.id == former.replaced_by:
        return not (former.heir and has_work)
    named_after_it = (
        file.path.stem.casefold().startswith(former.path.stem.casefold())
        and is_within(file.folder, former.folder)
        and file.added_ns > former.added_ns
    )
    return not has_work and (likeness == Likeness.ALIKE or named_after_it)


def _restore(links: dict[int, Links], edit: Edit, change: Change) -> Step:
    before = heirs.links_of(change.connection, links)
    # Unlinked meanwhile, or the edit of an heir would reach the photo that it stands in for.
    heirs.set_links(change, {photo: row._replace(heir=0) for photo, row in links.items()})
    undoing = write(change, edit)
    heirs.set_links(change, links)
    return partial(_restore, before, undoing)
