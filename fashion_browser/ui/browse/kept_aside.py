"""The photos whose tags were kept aside, each beside the picture that had them."""

from collections.abc import Hashable, Sequence
from functools import partial

from PIL import Image, ImageOps
from PySide6.QtWidgets import QWidget

from fashion_browser.imaging.decode import load_photo
from fashion_browser.library.library import Library
from fashion_browser.library.records import KeptAside
from fashion_browser.translation import _
from fashion_browser.ui import theme
from fashion_browser.ui.browse.context import BrowseContext
from fashion_browser.ui.dialogs import Dialog
from fashion_browser.ui.grid.thumbnails import Caption, GridSource, Thumbnail, fitted
from fashion_browser.ui.grid.view import ThumbnailGrid
from fashion_browser.ui.widgets import Label, button, column, row
from fashion_browser.wording import comma_list, label_text, listed


class KeptAsideBanner(QWidget):
    def __init__(self, browse: BrowseContext) -> None:
        super().__init__()
        self._browse = browse
        self.text = Label(wrap=True)
        self.give_back = button(_("Give them back"), lambda: browse.edits.give_back(self._kept()), "link")
        self.setLayout(column(self.text, row(self.give_back, None), spacing=2, margin=8))
        theme.set_role(self, "banner")
        self.hide()
        browse.photo.changed.connect(self._follow)
        browse.overview.changed.connect(self._follow)

    def _kept(self) -> list[KeptAside]:
        decoded = self._browse.photo.decoded
        photo = decoded.record.id if decoded and decoded.record else None
        return [kept for kept in self._browse.overview.latest.kept_aside if kept.photo == photo][:1]

    def _follow(self) -> None:
        for kept in (found := self._kept()):
            names = [*map(label_text, kept.tags), *kept.boards]
            text = (
                _("This file has changed, so its tags and boards were kept aside: {names}.")
                if names
                else _("This file has changed, so your work on it was kept aside.")
            )
            self.text.setText(text.format(names=listed(names)))
        self.setVisible(bool(found))


_GAP = 6


class _Pairs(GridSource):
    def __init__(self, library: Library, kept: Sequence[KeptAside]) -> None:
        self._library, self.kept = library, kept

    def __len__(self) -> int:
        return len(self.kept)

    def key(self, row: int) -> Hashable:
        return self.kept[row].former, self.kept[row].photo

    def load(self, row: int, width: int, height: int) -> Thumbnail:
        pair, half = Image.new("RGBA", (width, height)), (width - _GAP) // 2
        for left, photo in ((0, self.kept[row].former), (width - half, self.kept[row].photo)):
            if data := self._library.photos.thumbnail(photo):
                small = ImageOps.contain(load_photo(data).image, (half, height))
                pair.paste(small, (left + (half - small.width) // 2, (height - small.height) // 2))
        return Thumbnail(fitted(pair, width, height))

    def caption(self, row: int, thumbnail: Thumbnail | None) -> Caption:
        kept = self.kept[row]
        return Caption(
            kept.path.name, comma_list([*map(label_text, kept.tags), *kept.boards]), tooltip=str(kept.path)
        )


class KeptAsideDialog(Dialog):
    def __init__(self, browse: BrowseContext) -> None:
        title = _("Tags kept aside")
        text = _(
            "These files now show something else. The picture that you tagged is on the left, "
            "and the file as it is now on the right."
        )
        grid = ThumbnailGrid(title, size=220, caption_lines=2, shape=0.66)
        give_back = button(
            _("Give the tags back"), lambda: browse.edits.give_back(self._selected()), "primary"
        )
        dismiss = button(_("It is another picture"), self._dismiss)
        super().__init__(
            browse.page,
            title,
            Label(title, "heading"),
            Label(text, "muted", wrap=True),
            grid,
            row(give_back, dismiss, None),
        )
        self._browse, self.grid, self.give_back, self.dismiss = browse, grid, give_back, dismiss
        self.resize(780, 520)
        self._kept: Sequence[KeptAside] = ()
        self.finished.connect(grid.shut_down)
        browse.overview.changed.connect(self._follow)
        self._follow()

    def _selected(self) -> list[KeptAside]:
        return [self._kept[row] for row in self.grid.selected]

    def _dismiss(self) -> None:
        formers = [kept.former for kept in self._selected()]
        self._browse.edits.apply(partial(self._browse.context.library.kept_aside.dismiss, *formers))

    def _follow(self) -> None:
        if not (kept := self._browse.overview.latest.kept_aside):
            self.accept()
        elif kept != self._kept:
            self._kept = kept
            self.grid.set_source(_Pairs(self._browse.context.library, kept))
            self.grid.select([0])
