"""Brings a library's part of an archive up to date: first a plan to show, and then the sending."""

import os
import secrets
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import numpy as np

from fashion_browser.arrays import chunks
from fashion_browser.cluster import address
from fashion_browser.cluster.archive import Archive, ArchiveEntry, ArchiveRegion, SharedPhoto, hash_number
from fashion_browser.cluster.milvus import LONGEST_TEXT
from fashion_browser.errors import ClusterError, PhotoError
from fashion_browser.files import write_atomically
from fashion_browser.imaging.decode import TYPICAL_THUMBNAIL_SIZE, load_photo
from fashion_browser.library.library import Library
from fashion_browser.library.records import PhotoRecord
from fashion_browser.library.storage.labels import FROM_USER, TAG, Label
from fashion_browser.library.storage.paths import name_words
from fashion_browser.library.storage.regions import Region, Role
from fashion_browser.locations import data_dir
from fashion_browser.progress import Progress, no_progress
from fashion_browser.translation import _
from fashion_browser.wording import describe_size, listed, photo_count

_READ_AT_ONCE = 1000
_SENT_AT_ONCE = 100
_BYTES_PER_REGION = 8_500
_LARGEST_THUMBNAIL = LONGEST_TEXT // 4 * 3  # As base64.


class OutgoingPhotos:
    """A library's photos, as an archive keeps them. Nothing here reads a note or a board."""

    def __init__(self, library: Library, publisher: int) -> None:
        self._library, self._publisher = library, publisher
        self._gallery = library.data.snapshots.gallery(library.required_model())
        snapshot = self._gallery.snapshot
        # An earlier release may have indexed hidden folders, which stay listed until the next scan.
        self.photos = np.flatnonzero(snapshot.listed & ~snapshot.photos.mask(library.folders.hidden_photos()))

    def shared(self, photos: np.ndarray) -> list[SharedPhoto]:
        """Returns what to send, without any photo whose stored features turn out to be damaged."""
        return [
            SharedPhoto(shared_id, entry, stored, self._thumbnail(photo))
            for photo, shared_id, entry, regions in self.entries(photos)
            if entry and (stored := self._gallery.read(np.array(regions))).any(axis=1).all()
        ]

    def entries(self, photos: np.ndarray) -> Iterator[tuple[int, int, ArchiveEntry | None, list[int]]]:
        """Yields each photo's id here and in the archive, its entry once analysed, and its regions' ids."""
        keys = self._gallery.keys
        for batch in chunks(photos, _READ_AT_ONCE):
            records, all_regions = self._library.photos.records(batch), self._library.pieces.regions(batch)
            for record, regions in zip(records, all_regions, strict=True):
                path = quote(os.fsencode(record.path))
                ready = [region for region in regions if region.id < len(keys) and keys[region.id]]
                # Sending a photo without its found pieces would take them out of the archive.
                complete = ready and all(region in ready for region in regions if region.role == Role.FOUND)
                entry = self._entry(record, path, ready) if complete else None
                yield record.id, hash_number(self._publisher, path), entry, [region.id for region in ready]

    def _entry(self, record: PhotoRecord, path: str, regions: Sequence[Region]) -> ArchiveEntry:
        snapshot = self._gallery.snapshot
        whole, *pieces = (
            ArchiveRegion(
                key=region.key,
                palette=region.palette,
                labels=sorted(region.labels),
                kind=region.kind,
                box=region.box if region.kind else None,
                given=_given_labels(region) if snapshot.regions["edited"][region.id] else None,
            )
            for region in regions
        )
        tags = [name for kind, name in whole.labels if kind == TAG]
        folders = snapshot.folder_tree.words[snapshot.photos["folder"][record.id]]
        return ArchiveEntry(
            path=path,
            width=record.width,
            height=record.height,
            **{name: snapshot.photos[name][record.id].item() for name in ("stars", "taken", "added")},
            words="".join([folders, *map(name_words, [record.path.name, *tags])]),
            whole=whole,
            pieces=pieces,
        )

    def _thumbnail(self, photo: int) -> bytes:
        """Returns the photo's thumbnail, halved until it fits one of Milvus's strings."""
        data = self._library.photos.thumbnail(photo) or b""
        with suppress(PhotoError):
            while len(data) > _LARGEST_THUMBNAIL:
                load_photo(data).image.reduce(2).save(smaller := BytesIO(), "WEBP")
                data = smaller.getvalue()
            return data
        return b""


def _given_labels(region: Region) -> list[Label]:
    return sorted(label for label, score in region.labels.items() if score == FROM_USER and label.type != TAG)


class PublishCounts(NamedTuple):
    sent: int
    removed: int
    unchanged: int


@dataclass
class PublishPlan:
    publisher: int
    outgoing: OutgoingPhotos
    to_send: list[int] = field(default_factory=list)  # Ids in the library,
    to_remove: list[int] = field(default_factory=list)  # and in the archive.
    unchanged: int = 0
    waiting: int = 0  # Not analysed yet. What the archive has of them stays.
    pieces: int = 0
    outdated: bool = False  # The archive is of an earlier format, or has other search spaces.
    exposed: bool = False  # There is something to send, and strangers could read it.
    folders: Counter[Path] = field(default_factory=Counter)
    tags: Counter[str] = field(default_factory=Counter)

    @property
    def counts(self) -> PublishCounts:
        return PublishCounts(len(self.to_send), len(self.to_remove), self.unchanged)

    @property
    def has_work(self) -> bool:
        return bool(self.to_send or self.to_remove or self.outdated)

    def describe(self) -> list[str]:
        """Returns sentences for the person who is about to publish."""
        lines, photos = [], len(self.to_send)
        if photos:
            size = describe_size(photos * TYPICAL_THUMBNAIL_SIZE + (photos + self.pieces) * _BYTES_PER_REGION)
            sending = _("To send: {photos}, about {size}, from {folders}.")
            folders = listed([str(folder) for folder in self.folders])
            lines += [
                sending.format(photos=photo_count(photos), size=size, folders=folders),
                _("Each goes with its thumbnail, path, pieces, tags, stars and dates."),
            ]
        if self.tags:
            names = listed([name for name, _count in self.tags.most_common()])
            lines.append(_("Your own tags and keywords among them: {names}.", names=names))
        for count, sentence in (
            (len(self.to_remove), _("To remove from the archive: {photos} that you published before.")),
            (self.unchanged, _("Up to date: {photos}.")),
            (self.waiting, _("Left until they are analysed: {photos}.")),
        ):
            if count:
                lines.append(sentence.format(photos=photo_count(count)))
        if self.outdated:
            lines.append(
                _(
                    "The archive will be brought up to date, with everyone's photos. "
                    "Colleagues with an earlier Fashion Browser will have to upgrade."
                )
            )
        if self.exposed:
            lines.append(
                _(
                    "This server has no password of its own: "
                    "anyone who reaches it can read and change the archive."
                )
            )
        return [*lines, _("Notes, boards and the photos' files stay on this computer.")]


def plan(
    library: Library, archive: Archive, progress: Progress = no_progress, *, withdraw: bool = False
) -> PublishPlan:
    """Works out what to send and remove, without sending. `withdraw` removes all of this library's."""
    if not withdraw:  # After an upgrade, the library has the old model's tags until it is next indexed.
        library.index_run(lambda status: progress(status.done, status.total)).retag(library.required_model())
    publisher = _publisher_id(library)
    digests, planned = archive.digests(publisher), PublishPlan(publisher, OutgoingPhotos(library, publisher))
    planned.outdated = not withdraw and archive.is_outdated()
    photos = planned.outgoing.photos[: 0 if withdraw else None]
    roots = [record.path for record in library.folders.roots()]
    for done, (photo, shared_id, entry, _regions) in enumerate(planned.outgoing.entries(photos)):
        progress(done, len(photos))
        digest = digests.pop(shared_id, None)
        if entry is None:
            planned.waiting += 1
        elif digest == entry.digest():
            planned.unchanged += 1
        elif len(entry.model_dump_json().encode()) > LONGEST_TEXT:
            reason = _("{path} has more tags than an archive can hold; remove some of them.", path=entry.file)
            raise ClusterError(reason)
        else:
            planned.to_send.append(photo)
            planned.pieces += len(entry.pieces)
            planned.folders.update(filter(entry.file.is_relative_to, roots))
            planned.tags.update(entry.tags)
    planned.to_remove = list(digests)
    planned.exposed = bool(planned.to_send) and _is_exposed(archive)
    return planned


def publish(
    planned: PublishPlan, archive: Archive, progress: Progress = no_progress, *, allow_open: bool = False
) -> PublishCounts:
    """Carries out a plan. It may be stopped at any moment: the next plan has what is left.

    Nothing is sent to a server on another machine that lets anyone in, unless `allow_open` is set.
    """
    if planned.to_send and not allow_open and _is_exposed(archive):
        reason = _(
            "The archive at {uri} lets anyone in, so nothing was sent; "
            "give the server a password of its own, or add --allow-open if that is meant."
        )
        raise ClusterError(reason.format(uri=archive.uri))
    sent, done, total = 0, 0, len(planned.to_send) + len(planned.to_remove)
    if planned.outdated:
        archive.set_up(progress)
    for batch in chunks(np.array(planned.to_remove), _SENT_AT_ONCE):
        progress(done, total)
        archive.remove(planned.publisher, batch.tolist())
        done += len(batch)
    for batch in chunks(np.array(planned.to_send), _SENT_AT_ONCE):
        progress(done, total)
        archive.set_up()  # Each time, since a later release may update it meanwhile.
        if photos := planned.outgoing.shared(batch):
            archive.put(planned.publisher, photos)
        sent, done = sent + len(photos), done + len(batch)
    return planned.counts._replace(sent=sent)


def _is_exposed(archive: Archive) -> bool:
    return address.is_on_another_machine(archive.uri) and archive.milvus.lets_anyone_in()


def _publisher_id(library: Library) -> int:
    """Returns an id for this person's library, wherever it is moved. A colleague's copy has another."""
    files = data_dir() / "publisher-id", library.folder / "publisher-id"
    for file in files:
        if not file.exists():
            write_atomically(file, secrets.token_hex().encode())
    return hash_number(*(file.read_bytes().hex() for file in files))
