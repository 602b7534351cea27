"""Step 5: putting the new model to work."""

from PySide6.QtWidgets import QWidget

from fashion_browser.translation import _
from fashion_browser.ui.context import AppContext
from fashion_browser.ui.models.panel import ModelPanel
from fashion_browser.ui.widgets import button, centred, column, scrolling


class UseStep(QWidget):
    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self.panel = ModelPanel(context, button(_("All models…"), context.models_wanted.emit))
        self.setLayout(column(scrolling(centred(column(None, self.panel, None), 640))))
