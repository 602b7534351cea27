"""One model: what it is, what switching to it would do, and the buttons that use and export it."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QMenu, QPushButton, QWidget

from fashion_browser.inference import store
from fashion_browser.inference.model import Model
from fashion_browser.inference.store import StoredModel
from fashion_browser.library.records import Estimate
from fashion_browser.translation import N_, _
from fashion_browser.ui import dialogs
from fashion_browser.ui.context import AppContext, sentence_for
from fashion_browser.ui.models.wording import consequences, description_of, terms_of
from fashion_browser.ui.widgets import Label, StatusLabel, button, column, container, row
from fashion_browser.wording import model_title

_EXPORTS = {
    ".zip": (N_("For another Fashion Browser (.zip)…"), N_("Fashion Browser models (*.zip)")),
    ".onnx": (N_("As one self-contained ONNX file…"), N_("ONNX models (*.onnx)")),
}


class ModelPanel(QWidget):
    """`more` are further buttons, for the end of its row."""

    switched = Signal()

    def __init__(self, context: AppContext, *more: QWidget) -> None:
        super().__init__()
        self._context = context
        self._opener, self._writer = context.worker(self), context.worker(self)
        self.stored: StoredModel | None = None
        self._model: Model | None = None
        self._name, self._description = Label(role="heading", wrap=True), Label(role="muted", wrap=True)
        self._terms, self.effect = Label(role="muted", wrap=True), Label(wrap=True)
        self._effect_title, self.status = Label(role="section"), StatusLabel()
        self.use_button = button(_("Use this model"), self.use, "primary", "check")
        self.export_button = QPushButton(_("Export") + "  ")
        menu = QMenu(self)
        for suffix, (text, _kinds) in _EXPORTS.items():
            menu.addAction(_(text), partial(self.export, suffix))
        self.export_button.setMenu(menu)
        effect = container(column(self._effect_title, self.effect, spacing=6, margin=14), "card")
        buttons = row(self.use_button, self.export_button, *more, None)
        terms = (Label(_("Terms"), "section"), self._terms)
        self.setLayout(
            column(self._name, self._description, 8, *terms, 8, effect, 8, buttons, self.status, spacing=4)
        )
        context.model_changed.connect(self._refresh)

    @property
    def in_use(self) -> bool:
        return self.stored is not None and self.stored.folder == self._context.model.folder

    def show_model(self, stored: StoredModel) -> None:
        self.stored = stored
        self._name.setText(model_title(stored.name))
        self._description.setText(description_of(stored.card) if stored.card else str(stored.folder))
        self._terms.setText(terms_of(stored.card) if stored.card else _("Unknown."))
        self.status.say("")
        self._refresh()

    def use(self) -> None:
        stored, model = self.stored, self._model
        if stored is None or model is None:
            return
        # The demo leaves the user's own choice alone, and a model from outside the list can't be remembered.
        lasting = stored.listed and not self._context.demo
        self.use_button.setEnabled(False)
        self._writer.queue(
            lambda task: store.activate(stored) if lasting else None,
            lambda done: self._switch(model),
            failed=self._fail,
        )

    def export(self, suffix: str) -> None:
        if (stored := self.stored) is None:
            return
        suggestion = str(Path.home() / f"{stored.key or 'model'}{suffix}")
        if out := dialogs.choose_output(self, _("Export the model"), suggestion, _(_EXPORTS[suffix][1])):
            self.status.say(_("Exporting…"))
            self._writer.queue(
                lambda task: store.export_model(
                    stored.folder, out, self._context.model.backbone_dir, force=True
                ),
                lambda written: self.status.say(
                    _("Exported to {written}").format(written=written), "success"
                ),
                failed=self._fail,
            )

    def _refresh(self) -> None:
        if (stored := self.stored) is None:
            return
        self._model = None
        self._opener.cancel()
        self.use_button.setEnabled(False)
        self.use_button.setText(_("In use") if self.in_use else _("Use this model"))
        self._effect_title.setText(_("This model is in use") if self.in_use else _("If you switch to it"))
        if self.in_use:
            self.effect.setText(_("It tags your photos. The library catches up in the background."))
            return
        self.effect.setText(_("Working out what would change…"))
        library, backbone_dir = self._context.library, self._context.model.backbone_dir

        def open_model(task: object) -> tuple[Model, Estimate]:
            model = Model(stored.folder, backbone_dir)
            return model, library.switch_cost(model)

        self._opener.latest(
            open_model,
            lambda opened: self._offer(*opened),
            failed=lambda error: self.effect.setText(sentence_for(error)),
        )

    def _offer(self, model: Model, cost: Estimate) -> None:
        self._model = model
        self.effect.setText("\n".join(consequences(cost)))
        self.use_button.setEnabled(True)

    def _switch(self, model: Model) -> None:
        self._context.set_model(model)
        self.switched.emit()

    def _fail(self, error: Exception) -> None:
        self.status.say(sentence_for(error), "danger")
        self.use_button.setEnabled(self._model is not None)
