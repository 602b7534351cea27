"""Finds an heir for the work on a photo whose file has gone: a copy, or a new save of the same picture."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cache

from fashion_browser.library.scan.likeness import Likeness
from fashion_browser.library.scan.pictures import Pictures
from fashion_browser.library.scan.walk import is_online
from fashion_browser.library.storage import photo_rows
from fashion_browser.library.storage.catalog import Catalog, State
from fashion_browser.library.storage.paths import as_path
from fashion_browser.library.storage.photo_rows import CatalogPhoto
from fashion_browser.library.storage.work import heirs

# A photo that is both renamed and saved again is looked for among so many new ones, so many times a scan.
_FEW_NEW, _MOST_TRIES = 12, 60


@dataclass
class Upheaval:
    """What one scan did to the photos, by id."""

    gone: list[int] = field(default_factory=list)
    fresh: set[int] = field(default_factory=set)  # New, or saved again.
    overwritten: dict[int, CatalogPhoto] = field(
        default_factory=dict
    )  # By another photo, as that one was before.
    copied_to: set[bytes] = field(default_factory=set)  # Folders that gained copies of offline photos.


class _Folder:
    def __init__(self, photos: list[CatalogPhoto], fresh: set[int]) -> None:
        self.pictures = {photo.content for photo in photos if photo.content and photo.state <= State.OFFLINE}
        self.present = {photo.name: photo for photo in photos if photo.state == State.PRESENT}
        self.fresh = [photo for photo in self.present.values() if photo.id in fresh]
        self.by_stem: dict[bytes, list[CatalogPhoto]] = defaultdict(list)
        for photo in self.present.values():
            self.by_stem[_stem(photo)].append(photo)


def take_back_work(catalog: Catalog) -> None:
    with catalog.database.connection() as connection:
        due = heirs.due_back(connection)
    if due:
        with catalog.changing(back_up=True) as change:
            heirs.take_back(change)


class Inheritance:
    def __init__(self, catalog: Catalog, pictures: Pictures, upheaval: Upheaval) -> None:
        self._catalog, self._upheaval = catalog, upheaval
        self._database, self._pictures = catalog.database, pictures
        self._folder = cache(
            lambda path: _Folder(photo_rows.in_folder(catalog.database, path), upheaval.fresh)
        )
        self._heirs: dict[int, int] = {}
        self._offers: dict[int, int] = {}
        self._tries = 0

    def run(self) -> None:
        with self._database.connection() as connection:
            orphans = photo_rows.by_ids(self._database, heirs.without_heir(connection, State.GONE))
        just_gone = {*self._upheaval.gone, *self._upheaval.overwritten}
        recent = [x for x in orphans if x.id in just_gone or x.replaced_by in self._upheaval.fresh]
        for orphan in recent:
            self._under_its_name(orphan)
        self._among_copies([orphan for orphan in orphans if orphan.id not in self._heirs])
        for orphan in recent:
            if orphan.id not in self._heirs and self._tries < _MOST_TRIES:
                self._among_new(orphan)
        away = self._for_unplugged() if self._upheaval.copied_to else []
        if self._heirs or self._offers:
            with self._catalog.changing(paths=True, back_up=True) as change:
                photo_rows.set_state(change, away, State.OFFLINE)
                heirs.keep_aside(change, self._offers)
                heirs.pass_on(change, self._heirs)

    def _under_its_name(self, orphan: CatalogPhoto) -> None:
        """Programs save through another name, or in another format."""
        namesakes = self._folder(orphan.folder).by_stem[_stem(orphan)]
        before = self._upheaval.overwritten.get(orphan.id)
        renumbered = before and self._was_renumbered(before, orphan)
        if before and not renumbered:
            self._offers[orphan.id] = before.id
        for photo in self._pictures.identified(sorted(namesakes, key=lambda x: x.name != orphan.name)):
            if self._likeness(orphan, photo):
                unsure = renumbered and photo.name == orphan.name
                (self._offers if unsure else self._heirs)[orphan.id] = photo.id
                return

    def _among_copies(self, orphans: list[CatalogPhoto]) -> None:
        copies = defaultdict(list)
        if orphans := [orphan for orphan in orphans if orphan.content]:
            for copy in photo_rows.possible_copies(self._database, orphans):
                for read in self._pictures.identified([copy]):
                    copies[read.content].append(read)
        for orphan in orphans:
            if own := copies[orphan.content]:
                self._heirs[orphan.id] = min(own, key=lambda x: (x.state, x.folder != orphan.folder, x.id)).id

    def _among_new(self, orphan: CatalogPhoto) -> None:
        """Under another name, a recoloured picture may be another colourway, so it is only offered."""
        new = self._folder(orphan.folder).fresh
        if len(new) > _FEW_NEW:
            new = [photo for photo in new if photo.inode == orphan.inode]
        if not (new := [photo for photo in new if photo.name != orphan.name]):
            return
        with self._database.connection() as connection:
            taken = heirs.with_work(connection, (photo.id for photo in new)) | set(self._heirs.values())
        new = [photo for photo in new if photo.id not in taken]
        self._tries += len(new)
        alike = {x.id: how for x in self._pictures.identified(new) if (how := self._likeness(orphan, x))}
        if alike:
            sure = list(alike.values()) == [Likeness.EDITED]
            (self._heirs if sure else self._offers)[orphan.id] = max(alike, key=alike.__getitem__)

    def _for_unplugged(self) -> list[int]:
        """A folder that has moved can't be told from the backup of one that is unplugged: both get the work.

        A stray copy of a photo or two gets none.
        """
        with self._database.connection() as connection:
            ids = [
                x for state in (State.OFFLINE, State.PRESENT) for x in heirs.without_heir(connection, state)
            ]
        online = cache(lambda folder: is_online(self._catalog.root_of(folder) or folder))
        away = [
            x
            for x in photo_rows.by_ids(self._database, ids)
            if x.state == State.OFFLINE or not online(x.folder)
        ]
        copies: dict[int, list[CatalogPhoto]] = defaultdict(list)
        for folder in sorted(self._upheaval.copied_to):
            for copy in self._folder(folder).present.values():
                copies[copy.content].append(copy)
        copies.pop(0, None)
        successors = cache(lambda folder: self._successors(folder, copies))
        for photo in away:
            if own := [
                copy for copy in copies.get(photo.content, ()) if copy.folder in successors(photo.folder)
            ]:
                self._heirs[photo.id] = max(own, key=lambda copy: _shared_ending(copy, photo)).id
        return [photo.id for photo in away if photo.id in self._heirs]

    def _successors(self, folder: bytes, copies: dict[int, list[CatalogPhoto]]) -> set[bytes]:
        """The folders that hold most of this one's pictures, or little else, or that bear its name."""
        pictures = self._folder(folder).pictures
        shared = Counter(x for picture in pictures for x in {copy.folder for copy in copies.get(picture, ())})
        return {
            other
            for other, count in shared.items()
            if 2 * count > len(pictures)
            or (count > 1 and 2 * count > len(self._folder(other).present))
            or as_path(other).name == as_path(folder).name
        }

    def _was_renumbered(self, before: CatalogPhoto, orphan: CatalogPhoto) -> bool:
        """Whether a photo came to the orphan's name in a series, and not to replace it."""
        in_series = re.sub(rb"\d+", b"0", before.name) == re.sub(rb"\d+", b"0", orphan.name)
        return before.folder == orphan.folder and (
            in_series or before.name in self._folder(before.folder).present
        )

    def _likeness(self, orphan: CatalogPhoto, photo: CatalogPhoto) -> Likeness:
        return self._pictures.compare(orphan.content, photo.content, photo.path)


def _stem(photo: CatalogPhoto) -> bytes:
    return (photo.name.rpartition(b".")[0] or photo.name).lower()


def _shared_ending(first: CatalogPhoto, second: CatalogPhoto) -> list[bool]:
    return [a == b for a, b in zip(first.path.parts[::-1], second.path.parts[::-1], strict=False)]
