"""Giving back the tags and boards that were kept aside when a photo's file went missing or changed.

A banner offers them on the likely new file, and a dialog lists them all.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageOps
from PySide6.QtWidgets import QWidget

from fashion_browser.errors import LibraryError
from fashion_browser.imaging.decode import load_photo
from fashion_browser.library.library import Library
from fashion_browser.library.records import KeptAside, LikelyFile
from fashion_browser.translation import _
from fashion_browser.ui import theme
from fashion_browser.ui.browse.context import BrowseContext
from fashion_browser.ui.dialogs import HeadedDialog, choose_file
from fashion_browser.ui.grid import ThumbnailGrid
from fashion_browser.ui.thumbnails import Badge, Caption, GridSource, Thumbnail, fitted
from fashion_browser.ui.widgets import TextLabel, button, column, row
from fashion_browser.wording import comma_list, label_text, listed, plural

_GAP = 6


class _Offer(NamedTuple):
    work: KeptAside
    file: LikelyFile | None  # That it could go to, if any was found.


def _chosen_files(offers: Sequence[_Offer]) -> dict[int, int]:
    """Returns a photo for each former one: the likeliest, where several are chosen."""
    return {work.former: file.photo for work, file in reversed(offers) if file}


def _give_back(browse: BrowseContext, offers: Sequence[_Offer]) -> None:
    files = _chosen_files(offers)
    message = plural("Gave {count} photo its tags back.", "Gave {count} photos their tags back.", len(files))
    browse.edits.apply(partial(browse.library.kept_aside.give_to, files), message)


def _names(work: KeptAside) -> list[str]:
    return [*map(label_text, work.tags), *work.boards]


class KeptAsideBanner(QWidget):
    """Offers the photo on show the tags of a missing one, if it has that one's path or is surely the same."""

    def __init__(self, browse: BrowseContext) -> None:
        super().__init__()
        self._browse = browse
        self._offers: list[_Offer] = []
        self.text = TextLabel(wrap=True)
        self.give_back = button(_("Give them back"), lambda: _give_back(browse, self._offers), "link")
        self.setLayout(column(self.text, row(self.give_back, None), spacing=2, margin=8))
        theme.set_role(self, "banner")
        self.hide()
        browse.viewed.changed.connect(self._refresh)
        browse.overview_changed.connect(self._refresh)

    def _refresh(self) -> None:
        record = self._browse.viewed.record
        self._offers = [
            _Offer(work, file)
            for work in self._browse.overview.kept_aside
            for file in work.likely
            if record and file.photo == record.id and (file.sure or file.path == work.former_path)
        ][:1]
        for work, file in self._offers:
            if file and file.path != work.former_path:
                text = _("This is the picture that was {file}, whose tags and boards were kept aside.")
            elif _names(work):
                text = _("This file has changed, so its tags and boards were kept aside: {names}.")
            else:
                text = _("This file has changed, so your work on it was kept aside.")
            self.text.setText(text.format(names=listed(_names(work)), file=work.former_path.name))
        self.setVisible(bool(self._offers))


class _OfferTiles(GridSource):
    """Shows each old picture beside a likely file."""

    def __init__(self, library: Library, offers: Sequence[_Offer]) -> None:
        super().__init__([(work.former, file and file.photo) for work, file in offers])
        self._library, self._offers = library, offers

    def load(self, row: int, width: int, height: int) -> Thumbnail:
        work, file = self._offers[row]
        pair, half = Image.new("RGBA", (width, height)), (width - _GAP) // 2
        for left, photo in ((0, work.former), (width - half, file and file.photo)):
            if photo and (data := self._library.photos.thumbnail(photo)):
                small = ImageOps.contain(load_photo(data).image, (half, height))
                pair.paste(small, (left + (half - small.width) // 2, (height - small.height) // 2))
        return Thumbnail(fitted(pair, width, height))

    def caption(self, row: int, thumbnail: Thumbnail | None) -> Caption:
        work, file = self._offers[row]
        paths = dict.fromkeys([work.former_path, file.path] if file else [work.former_path])
        badge = _("No file found") if not file else _("Sure") if file.sure else _("Unsure")
        title, tooltip = " → ".join(path.name for path in paths), "\n→ ".join(map(str, paths))
        return Caption(title, comma_list(_names(work)), (Badge(badge),), tooltip)


class KeptAsideDialog(HeadedDialog):
    def __init__(self, browse: BrowseContext) -> None:
        title = _("Tags kept aside")
        text = _(
            "These photos have gone, or their files now show something else. "
            "The picture that you tagged is on the left, and its likeliest new file on the right."
        )
        self.grid = ThumbnailGrid(title, size=220, caption_lines=2, shape=0.66)
        self.give_back_sure = button("", lambda: _give_back(browse, self._sure_offers()), "primary")
        self.give_back = button(_("Give the tags back"), lambda: _give_back(browse, self._selected()))
        self.choose = button(_("Choose the file…"), self._choose_file)
        self.dismiss = button(_("Stop listing"), self._dismiss)
        buttons = row(self.give_back, self.choose, self.dismiss, None, self.give_back_sure)
        super().__init__(browse.page, title, TextLabel(text, "muted", wrap=True), self.grid, buttons)
        self._browse, self._library = browse, browse.library
        self._offers: list[_Offer] = []
        self.resize(780, 520)
        self.finished.connect(self.grid.shut_down)
        self.grid.selection_changed.connect(self._enable_buttons)
        browse.overview_changed.connect(self._refresh)
        self._refresh()

    def _selected(self) -> list[_Offer]:
        return [self._offers[row] for row in self.grid.selected]

    def _sure_offers(self) -> list[_Offer]:
        return [offer for offer in self._offers if offer.file and offer.file.sure]

    def _choose_file(self) -> None:
        former = self._selected()[0].work.former
        if path := choose_file(self, _("Choose the file that this picture has now")):
            self._browse.edits.apply(partial(self._give_to_path, former, path))

    def _give_to_path(self, former: int, path: Path) -> None:
        if (photo := self._library.photos.find(path)) is None:
            raise LibraryError(_("{path} isn't in the library; add its folder first.", path=path))
        self._library.kept_aside.give_to({former: photo})

    def _dismiss(self) -> None:
        formers = {offer.work.former for offer in self._selected()}
        self._browse.edits.apply(partial(self._library.kept_aside.dismiss, *formers))

    def _refresh(self) -> None:
        waiting = self._browse.overview.kept_aside
        offers = [_Offer(work, file) for work in waiting for file in work.likely or [None]]
        if not offers:
            self.accept()
        elif offers != self._offers:
            self.grid.select([])
            self._offers = offers
            self.grid.set_source(_OfferTiles(self._library, offers))
            self.grid.select([0])
            sure = len(_chosen_files(self._sure_offers()))
            text = plural("Give back the {count} sure one", "Give back the {count} sure ones", sure)
            self.give_back_sure.setText(text)
            self.give_back_sure.setVisible(bool(sure))

    def _enable_buttons(self) -> None:
        selected = self._selected()
        self.give_back.setEnabled(any(offer.file for offer in selected))
        self.choose.setEnabled(len(selected) == 1)
        self.dismiss.setEnabled(bool(selected))
