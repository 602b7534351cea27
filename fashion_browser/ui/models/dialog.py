"""The list of models."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtWidgets import QListWidget, QListWidgetItem, QWidget

from fashion_browser.curation.training.removal import remove_unless_needed
from fashion_browser.inference import store
from fashion_browser.inference.store import StoredModel
from fashion_browser.translation import _
from fashion_browser.ui import dialogs, theme
from fashion_browser.ui.context import AppContext, sentence_for
from fashion_browser.ui.models.panel import ModelPanel
from fashion_browser.ui.models.wording import origin_of
from fashion_browser.ui.widgets import Label, button, column, container, named, row, scrolling
from fashion_browser.wording import model_title


class ModelsDialog(dialogs.Dialog):
    def __init__(self, context: AppContext, parent: QWidget) -> None:
        self.list = named(QListWidget(), _("Models"))
        self.list.setFixedWidth(270)
        self.list.setWordWrap(True)
        self.remove_button = button(_("Remove"), self.remove)
        self.panel = ModelPanel(context, self.remove_button)
        details = scrolling(container(column(self.panel, None, margin=2)))
        super().__init__(
            parent, _("Models"), Label(_("Models"), "heading"), row(self.list, details, spacing=20)
        )
        self._context = context
        self._worker = context.worker(self)
        self.models: list[StoredModel] = []
        self.import_button = button(_("Import…"), self.import_model)
        self.buttons.addButton(self.import_button, self.buttons.ButtonRole.ResetRole)
        self.resize(880, 560)
        self.list.currentRowChanged.connect(self._show_chosen)
        self.panel.switched.connect(lambda: self._reload(lambda: context.model.folder))
        self._reload(lambda: context.model.folder)

    def import_model(self) -> None:
        kinds = _("An exported model, or a model's card (*.zip card.json)")
        if source := dialogs.choose_file(self, _("Import a model"), kinds):
            self._reload(lambda: store.import_model(source).folder)

    def remove(self) -> None:
        model = self.models[self.list.currentRow()]
        text = _("It is deleted from this computer. Export it first to keep a copy.")
        if dialogs.confirm(self, _("Remove “{name}”?").format(name=model.name), text, _("Remove")):

            def remove() -> Path:
                remove_unless_needed(model, self._context.model)
                return self._context.model.folder

            self._reload(remove)

    def _reload(self, change: Callable[[], Path]) -> None:
        """`change` runs first, and names the model to select."""
        self._worker.queue(
            lambda task: (change(), store.list_models(self._context.first_model_dir)),
            lambda found: self._fill(*found),
            failed=lambda error: self.panel.status.say(sentence_for(error), "danger"),
        )

    def _fill(self, chosen: Path, models: list[StoredModel]) -> None:
        self.list.clear()
        self.models = models
        for model in models:
            in_use = model.folder == self._context.model.folder
            icon = theme.icon("check-circle-fill", "accent_text") if in_use else theme.icon("cube", "muted")
            self.list.addItem(
                QListWidgetItem(
                    icon, f"{model_title(model.name)}\n{_('In use') if in_use else origin_of(model)}"
                )
            )
        self.list.setCurrentRow(next((at for at, model in enumerate(models) if model.folder == chosen), 0))

    def _show_chosen(self, position: int) -> None:
        if position >= 0:
            model = self.models[position]
            self.panel.show_model(model)
            self.remove_button.setEnabled(model.listed and not (model.shipped or self.panel.in_use))
