"""Brings a library's part of an archive up to date: first a plan to show, and then the sending."""

import secrets
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fashion_browser.cluster.archive.archive import Archive, digest_of
from fashion_browser.cluster.archive.entries import number_for, path_of
from fashion_browser.cluster.archive.milvus import LONGEST_TEXT
from fashion_browser.cluster.archive.outgoing import Outgoing
from fashion_browser.cluster.extra import ClusterError
from fashion_browser.files import write_atomically
from fashion_browser.imaging.thumbnails import TYPICAL_THUMBNAIL_SIZE
from fashion_browser.library.library import Library
from fashion_browser.library.storage.database import chunks
from fashion_browser.library.storage.photos.labels import TAG
from fashion_browser.locations import data_dir
from fashion_browser.progress import Progress, no_progress
from fashion_browser.translation import _
from fashion_browser.wording import describe_size, listed, photo_count

_SENT_AT_ONCE = 100
_BYTES_A_GARMENT = 8_500


class Published(NamedTuple):
    sent: int
    removed: int
    unchanged: int


@dataclass
class Plan:
    publisher: int
    outgoing: Outgoing
    to_send: list[int] = field(default_factory=list)  # Ids in the library,
    to_remove: list[int] = field(default_factory=list)  # and in the archive.
    unchanged: int = 0
    waiting: int = 0  # Not analysed yet. What the archive has of them stays.
    pieces: int = 0
    folders: Counter[Path] = field(default_factory=Counter)
    tags: Counter[str] = field(default_factory=Counter)

    @property
    def counts(self) -> Published:
        return Published(len(self.to_send), len(self.to_remove), self.unchanged)

    def describe(self) -> list[str]:
        """Sentences for the person who is about to publish."""
        lines, photos = [], len(self.to_send)
        if photos:
            size = describe_size(photos * TYPICAL_THUMBNAIL_SIZE + (photos + self.pieces) * _BYTES_A_GARMENT)
            sending = _("To send: {photos}, about {size}, from {folders}.")
            folders = listed([str(folder) for folder in self.folders])
            lines += [
                sending.format(photos=photo_count(photos), size=size, folders=folders),
                _("Each goes with its thumbnail, path, pieces, tags, stars and dates."),
            ]
        if self.tags:
            names = listed([name for name, _count in self.tags.most_common()])
            lines.append(_("Your own tags and keywords among them: {names}.").format(names=names))
        for count, sentence in (
            (len(self.to_remove), _("To remove from the archive: {photos} that you published before.")),
            (self.unchanged, _("Up to date: {photos}.")),
            (self.waiting, _("Left until they are analysed: {photos}.")),
        ):
            lines += [sentence.format(photos=photo_count(count))] * bool(count)
        return [*lines, _("Notes, boards and the photos' files stay on this computer.")]


def plan(
    library: Library, archive: Archive, progress: Progress = no_progress, *, withdraw: bool = False
) -> Plan:
    """Changes nothing in the archive. With `withdraw`, all that this library has published is to go."""
    publisher = _publisher(library)
    there, planned = archive.digests(publisher), Plan(publisher, Outgoing(library, publisher))
    photos = planned.outgoing.photos[: 0 if withdraw else None]
    roots = [record.path for record in library.folders.roots()]
    for done, (photo, shared_id, entry) in enumerate(planned.outgoing.entries(photos)):
        progress(done, len(photos))
        digest = there.pop(shared_id, None)
        if entry is None:
            planned.waiting += 1
        elif digest == digest_of(entry):
            planned.unchanged += 1
        elif len(entry.model_dump_json().encode()) > LONGEST_TEXT:
            reason = _("{path} has more tags than an archive can hold; remove some of them.")
            raise ClusterError(reason.format(path=path_of(entry)))
        else:
            planned.to_send.append(photo)
            planned.pieces += len(entry.pieces)
            planned.folders.update(filter(path_of(entry).is_relative_to, roots))
            planned.tags.update(name for facet, name in entry.whole.labels if facet == TAG)
    planned.to_remove = list(there)
    return planned


def publish(planned: Plan, archive: Archive, progress: Progress = no_progress) -> Published:
    """It may be stopped at any moment: the next plan has what is left."""
    sent, done, total = 0, 0, len(planned.to_send) + len(planned.to_remove)
    if total:
        archive.set_up()
    for batch in chunks(np.array(planned.to_remove), _SENT_AT_ONCE):
        progress(done, total)
        archive.remove(planned.publisher, batch.tolist())
        done += len(batch)
    for batch in chunks(np.array(planned.to_send), _SENT_AT_ONCE):
        progress(done, total)
        if photos := planned.outgoing.shared(batch):
            archive.put(planned.publisher, photos)
        sent, done = sent + len(photos), done + len(batch)
    return planned.counts._replace(sent=sent)


def _publisher(library: Library) -> int:
    """One person's library, wherever it is moved. A colleague's copy of it is another publisher."""
    files = data_dir() / "publisher-id", library.folder / "publisher-id"
    for file in files:
        if not file.exists():
            write_atomically(file, secrets.token_hex().encode())
    return number_for(*(file.read_bytes().hex() for file in files))
