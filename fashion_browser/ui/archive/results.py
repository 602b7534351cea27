"""What an archive found, as a grid's rows."""

from collections.abc import Hashable, Mapping, Sequence

from fashion_browser.cluster.archive.searching import ArchiveHit
from fashion_browser.imaging.decode import load_photo
from fashion_browser.library.storage.labels import TAG
from fashion_browser.ui.grid.source import Caption, GridSource, Thumbnail, fitted
from fashion_browser.wording import comma_list, label_title


class FoundSource(GridSource):
    def __init__(self, found: Sequence[ArchiveHit], thumbnails: Mapping[int, bytes]) -> None:
        self.found, self._thumbnails = found, thumbnails

    def __len__(self) -> int:
        return len(self.found)

    def key(self, row: int) -> Hashable:
        return self.found[row].entry.whole.key

    def picture(self, row: int) -> bytes:
        return self._thumbnails.get(self.found[row].id, b"")

    def load(self, row: int, width: int, height: int) -> Thumbnail:
        entry = self.found[row].entry
        return Thumbnail(
            fitted(load_photo(self.picture(row)).image, width, height), entry.width, entry.height
        )

    def caption(self, row: int, thumbnail: Thumbnail | None) -> Caption:
        found = self.found[row]
        matched = found.piece or found.entry.whole
        tags = comma_list([name for facet, name in found.entry.whole.labels if facet == TAG])
        title = label_title(matched.category or matched.kind or "")
        return Caption(title, found.path.name, tooltip=f"{found.path}\n{tags}".strip())
