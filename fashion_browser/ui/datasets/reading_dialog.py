"""Lets the curator overrule what was guessed about a dataset's encoding, columns and coordinates."""

from pathlib import Path

from PySide6.QtWidgets import QWidget

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.load import guess_reading
from fashion_browser.datasets.options import Guesses, ReadOptions
from fashion_browser.translation import _
from fashion_browser.ui.context import AppContext
from fashion_browser.ui.datasets.reading import ReadingPanel
from fashion_browser.ui.dialogs import Dialog
from fashion_browser.ui.widgets import choose


class ReadingDialog(Dialog):
    """`dataset` is None for a sheet that won't load as it is. The answer is `panel.options`."""

    def __init__(
        self,
        parent: QWidget,
        context: AppContext,
        source: Path,
        options: ReadOptions,
        dataset: Dataset | None,
    ) -> None:
        panel = ReadingPanel()
        super().__init__(parent, _("How the dataset is read"), panel, accept=_("Read it again"))
        self.panel, self._source, self._dataset = panel, source, dataset
        self._worker = context.worker(self)
        panel.show_guesses(None, None)
        panel.changed.connect(self._guess)
        self.resize(720, 440)
        self._guess(options)

    def _guess(self, options: ReadOptions) -> None:
        self.panel.options = options
        self._worker.latest(lambda task: guess_reading(self._source, options), self._show)

    def _show(self, guesses: Guesses) -> None:
        self.panel.show_guesses(guesses, self._dataset)
        options = self.panel.options  # The panel shows the dataset's, which hasn't been read with these yet.
        self.panel.placeholders.setChecked(options.keep_placeholders)
        if options.frame:
            choose(self.panel.frame, options.frame)
