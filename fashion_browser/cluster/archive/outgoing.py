"""A library's photos as an archive keeps them. Nothing here reads a note or a board."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from io import BytesIO
from urllib.parse import quote

import numpy as np
from scipy.sparse import csr_array

from fashion_browser.cluster.archive.archive import Shared
from fashion_browser.cluster.archive.entries import Entry, Garment, number_for
from fashion_browser.cluster.archive.milvus import LONGEST_TEXT
from fashion_browser.errors import PhotoError
from fashion_browser.imaging.decode import load_photo
from fashion_browser.library.library import Library
from fashion_browser.library.listing.columns import Columns
from fashion_browser.library.storage.database import chunks
from fashion_browser.library.storage.photos.labels import TAG, Label
from fashion_browser.library.storage.photos.names import name_words

_READ_AT_ONCE = 1000
_LARGEST_THUMBNAIL = LONGEST_TEXT // 4 * 3  # As base64.


class Outgoing:
    """The library as of one moment."""

    def __init__(self, library: Library, publisher: int) -> None:
        self._library, self._publisher = library, publisher
        self._snapshot = snapshot = library.stores.snapshots.current()
        self._galleries = library.stores.snapshots.galleries(snapshot, library.required_model())
        self._photo_labels, self._piece_labels = _labels(snapshot.columns), _labels(snapshot.pieces)
        self.photos = np.flatnonzero(snapshot.listed)

    def entries(self, photos: np.ndarray) -> Iterator[tuple[int, int, Entry | None]]:
        """Each photo's id here and in the archive, with None for one that is yet to be analysed."""
        return (own[:3] for own in self._read(photos))

    def shared(self, photos: np.ndarray) -> list[Shared]:
        """Leaves out a photo whose stored features turn out to be damaged."""
        shared = []
        for photo, there, entry, pieces in self._read(photos):
            stored = self._galleries.photos.read(np.array([photo]))
            if pieces:
                stored = np.vstack([stored, self._galleries.pieces.read(np.array(pieces))])
            if entry and stored.any(axis=1).all():
                shared.append(Shared(there, entry, stored, self._thumbnail(photo)))
        return shared

    def _read(self, photos: np.ndarray) -> Iterator[tuple[int, int, Entry | None, Sequence[int]]]:
        snapshot, columns, keys = self._snapshot, self._snapshot.columns, self._galleries.pieces.keys
        for batch in chunks(photos, _READ_AT_ONCE):
            records, all_pieces = self._library.photos.records(batch), self._library.pieces.by_id(batch)
            for record, found in zip(records, all_pieces, strict=True):
                photo, path = record.id, quote(os.fsencode(record.path))
                pieces = {own: piece for own, piece in found.items() if own < len(keys) and keys[own]}
                whole = Garment(
                    key=self._galleries.contents[photo].item(),
                    palette=columns["palette"][photo].item(),
                    labels=self._shown(self._photo_labels, photo),
                )
                tags = [name for facet, name in whole.labels if facet == TAG]
                folders = snapshot.folder_tree.words[columns["folder"][photo]]
                entry = Entry(
                    path=path,
                    width=record.width,
                    height=record.height,
                    **{field: columns[field][photo].item() for field in ("stars", "taken", "added")},
                    words="".join([folders, *map(name_words, [record.path.name, *tags])]),
                    whole=whole,
                    pieces=[
                        Garment(
                            key=keys[own].item(),
                            palette=snapshot.pieces["palette"][own].item(),
                            labels=self._shown(self._piece_labels, own),
                            kind=piece.kind,
                            box=piece.box,
                        )
                        for own, piece in pieces.items()
                    ],
                )
                yield photo, number_for(self._publisher, path), entry if whole.key else None, list(pieces)

    def _shown(self, table: csr_array, row: int) -> list[Label]:
        numbers = table.indices[table.indptr[row] : table.indptr[row + 1]]
        return sorted(self._snapshot.labels.by_id[number] for number in numbers.tolist())

    def _thumbnail(self, photo: int) -> bytes:
        """That of a fine print or of foliage may be too long for one of Milvus's strings."""
        data = self._library.photos.thumbnail(photo) or b""
        with suppress(PhotoError):
            while len(data) > _LARGEST_THUMBNAIL:
                load_photo(data).image.reduce(2).save(smaller := BytesIO(), "WEBP")
                data = smaller.getvalue()
            return data
        return b""


def _labels(columns: Columns) -> csr_array:
    """From the rows of each label, the labels of each row."""
    showing = {0: np.zeros(0, np.int32), **columns.with_label}
    rows = np.concatenate(list(showing.values()))
    labels = np.repeat(list(showing), [len(own) for own in showing.values()])
    return csr_array((np.ones(len(rows), bool), (rows, labels)), (len(columns), max(showing) + 1))
