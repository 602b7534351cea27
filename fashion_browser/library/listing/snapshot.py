"""The catalog as of one revision, held in memory."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from fashion_browser.datasets.values import label_key
from fashion_browser.garments import PIECE_KINDS, LabelSchema
from fashion_browser.library.listing.columns import Columns
from fashion_browser.library.listing.folder_tree import FolderTree
from fashion_browser.library.storage.catalog import State
from fashion_browser.library.storage.photos.labels import Label, Labels


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Its arrays of flags have one for each id, and are shared: don't change them."""

    columns: Columns  # The photos'.
    pieces: Columns
    folder_tree: FolderTree
    labels: Labels
    schema: LabelSchema

    @cached_property
    def listed(self) -> np.ndarray:
        return self.columns["state"] <= State.OFFLINE

    @cached_property
    def with_pieces(self) -> np.ndarray:
        return self.photos_of(self.pieces["photo"] != 0)

    @cached_property
    def in_use(self) -> dict[int, Label]:
        """The labels that some listed photo, or a piece of one, shows."""
        used = {label for label, ids in self.columns.with_label.items() if self.listed[ids].any()}
        for label, ids in self.pieces.with_label.items():
            if label not in used and self.listed[self.pieces["photo"][ids]].any():
                used.add(label)
        return {label: self.labels.by_id[label] for label in sorted(used)}

    @cached_property
    def one_of_n(self) -> dict[str, str]:
        """The group of each attribute that has rivals."""
        return {
            value: group.name for group in self.schema.groups if group.exclusive for value in group.values
        }

    def flags(self, ids: np.ndarray) -> np.ndarray:
        return self.columns.flags(ids)

    def showing(self, any_of: Iterable[Label]) -> np.ndarray:
        return self.columns.showing(map(self.labels.find, any_of))

    def called(self, names: Iterable[str]) -> list[int]:
        """The labels with these names, however they are spelt."""
        keys = set(map(label_key, names))
        return [number for number, label in self.labels.by_id.items() if label_key(label.name) in keys]

    def of_kinds(self, kinds: Iterable[str]) -> np.ndarray:
        """For pieces."""
        flags = np.zeros(len(self.pieces), bool)
        for kind in set(kinds).intersection(PIECE_KINDS):
            flags |= self.pieces["kind"] == PIECE_KINDS.index(kind)
        return flags

    def photos_of(self, pieces: np.ndarray) -> np.ndarray:
        """From flags for pieces, flags for their photos."""
        return self.flags(self.pieces["photo"][pieces])

    def folder_totals(self, flags: np.ndarray) -> dict[Path, int]:
        return self.folder_tree.totals(
            np.bincount(self.columns["folder"][flags], minlength=self.folder_tree.size)
        )
