"""What listing, filtering and searching need of every photo, as arrays indexed by its id."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from fashion_browser.library.storage.cache_files import read_cache, write_arrays, write_cache
from fashion_browser.library.storage.catalog import State
from fashion_browser.library.storage.database import IN_LIST, Connection, chunks, integers, listed

# `content` is 0 until the file as it is now has been analysed.
_FIELDS = {
    "state": ("state", np.int8),
    "folder": ("folder", np.int32),
    "model": ("model", np.int16),
    "content": ("(content * (model != 0))", np.int64),
    "revision": ("revision", np.int64),
    "mtime": ("mtime_ns", np.int64),
    "size": ("size", np.int64),
    "palette": ("palette", np.int64),
    "labelled": ("(shown != '')", np.int8),
}
_ROW = " || ' ' || ".join(["id", *(expression for expression, _ in _FIELDS.values())])
_ROWS_AT_ONCE = 20_000  # Parsing holds up other threads.


def _blank(size: int) -> dict[str, np.ndarray]:
    arrays: dict[str, np.ndarray] = {name: np.zeros(size, kind) for name, (_, kind) in _FIELDS.items()}
    arrays["state"][:] = State.GONE
    return arrays


@dataclass(frozen=True, eq=False)
class Columns:
    """Never changed once made, so that threads can share it."""

    revision: int = 0
    arrays: dict[str, np.ndarray] = field(default_factory=lambda: _blank(1))
    photos_with: dict[int, np.ndarray] = field(default_factory=dict)  # The ids that show a label.

    def __getitem__(self, name: str) -> np.ndarray:
        return self.arrays[name]

    def __len__(self) -> int:
        return len(self.arrays["state"])

    def caught_up(self, connection: Connection, revision: int) -> "Columns":
        (text,) = connection.execute(
            "SELECT group_concat(id, ' ') FROM photos INDEXED BY photos_by_revision WHERE revision > ?",
            (self.revision,),
        ).fetchone()
        ids = np.sort(integers(text))
        if not len(ids):
            return Columns(revision, self.arrays, self.photos_with)
        arrays = _blank(max(len(self), int(ids[-1]) + 1))
        for name, values in self.arrays.items():
            arrays[name][: len(values)] = values
        pieces = {label: [photos] for label, photos in self.photos_with.items()}
        if arrays["labelled"][ids].any():  # Not so while new photos are indexed, when this runs every second.
            kept = np.ones(len(arrays["state"]), bool)
            kept[ids] = False
            pieces = {label: [photos[kept[photos]]] for label, photos in self.photos_with.items()}
        for batch in chunks(ids, _ROWS_AT_ONCE):
            numbers, shown = connection.execute(
                f"SELECT group_concat({_ROW}, ' '), group_concat(shown || ' 0', ' ') "
                f"FROM photos WHERE id {IN_LIST}",
                (listed(batch),),
            ).fetchone()
            photos, *fields = integers(numbers).reshape(len(batch), -1).T
            for name, values in zip(_FIELDS, fields, strict=True):
                arrays[name][photos] = values
            labels = integers(shown)
            owners = photos[np.cumsum(labels == 0)[labels != 0]].astype(np.int32)
            labels = labels[labels != 0]
            order = np.argsort(labels)
            distinct, starts = np.unique(labels[order], return_index=True)
            for label, showing in zip(distinct.tolist(), np.split(owners[order], starts)[1:], strict=True):
                pieces.setdefault(label, []).append(showing)
        photos_with = {label: np.concatenate(own) if own[1:] else own[0] for label, own in pieces.items()}
        return Columns(revision, arrays, photos_with)

    def save(self, path: Path) -> None:
        arrays = (
            np.array([self.revision, *self.photos_with]),
            *self.arrays.values(),
            *self.photos_with.values(),
        )
        write_cache(path, lambda file: write_arrays(file, *arrays))

    @classmethod
    def load(cls, path: Path, connection: Connection) -> "Columns":
        """Empty unless the file is of this catalog's own past."""
        with read_cache(path) as file:
            if file is None:
                return cls()
            revision, *labels = np.load(file).tolist()
            if not connection.execute("SELECT 1 FROM revisions WHERE id = ?", (revision,)).fetchone():
                return cls()
            return cls(
                revision,
                {name: np.load(file) for name in _FIELDS},
                {label: np.load(file) for label in labels},
            )
