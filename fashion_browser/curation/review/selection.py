"""What can be done to several tiles of a grid at once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fashion_browser.curation.edits.annotation import CATEGORY, CONFIRM, Change
from fashion_browser.curation.edits.session import ReviewSession

_MOST_LOOKED_AT = 500  # To decide which buttons show, at each change of the selection.


@dataclass(frozen=True)
class Selection:
    session: ReviewSession
    rows: Sequence[int]
    of_boxes: bool  # Otherwise each row stands for its photo.

    @property
    def takes_labels(self) -> bool:
        """A photo with several boxes has no one label."""
        return self.of_boxes or not self.session.by_box

    @property
    def is_excluded(self) -> bool:
        return bool(self.rows) and all(map(self.session.is_excluded, self.rows))

    @property
    def has_unconfirmed(self) -> bool:
        return next(self._unconfirmed(self.rows[:_MOST_LOOKED_AT]), None) is not None

    def changes(self, change: Change) -> dict[int, Change]:
        """A category that a person gives confirms the annotation."""
        return dict.fromkeys(self.rows, {**change, **CONFIRM} if CATEGORY in change else change)

    def confirming(self) -> dict[int, Change]:
        return dict.fromkeys(self._unconfirmed(self.rows), CONFIRM)

    def _unconfirmed(self, rows: Sequence[int]) -> Iterator[int]:
        for row in rows:
            shown = {row: self.session.labels(row)} if self.of_boxes else self.session.annotations(row)
            yield from (each for each, labels in shown.items() if labels.model_labelled)
