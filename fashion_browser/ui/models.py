"""The list of models, and switching between them."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QMenu, QPushButton, QWidget

from fashion_browser import wording
from fashion_browser.inference import store
from fashion_browser.inference.card import ModelCard
from fashion_browser.inference.model import Model
from fashion_browser.inference.store import StoredModel
from fashion_browser.jobs.job import backbone_title
from fashion_browser.library.library import remove_unless_needed
from fashion_browser.library.records import Estimate
from fashion_browser.translation import N_, _
from fashion_browser.ui import dialogs, theme, widgets
from fashion_browser.ui.page import AppContext
from fashion_browser.ui.tasks import Task, sentence_for
from fashion_browser.ui.widgets import button, column, container, named, row
from fashion_browser.wording import label_text, listed, model_title, plural

BACKBONE_TERMS = N_(
    "Search by words rests on the Apache-2.0 backbone alone, and finding duplicates on no model. "
    "Tags, landmarks, garment colours and search by photo or part come under the model's terms."
)


def terms_of(card: ModelCard) -> str:
    return " ".join(map(_, card.terms)) or _("Its card names no limits on its use.")


def _terms_in_brief(card: ModelCard) -> str:
    if card.is_under_deepfashions_terms:
        return _("Not for commercial work")
    if card.terms:
        return _("Limited by its terms")
    # Nothing is known of the terms of the photos that a user trained on.
    return _("For commercial work too") if card.vocabulary else _("Its card names no limits")


class TermsLabel(widgets.TextLabel):
    """A model's terms in a few words, to stand beside its name."""

    def show_card(self, card: ModelCard) -> None:
        theme.set_role(self, "warning" if card.terms else "muted")
        self.setText(_terms_in_brief(card))
        self.setToolTip(widgets.plain_tooltip(terms_of(card)))


def origin_of(model: StoredModel) -> str:
    if model.shipped:
        return _("Comes with the program")
    if model.listed:
        return _("Added {time}", time=model.added.strftime("%Y-%m-%d, %H:%M"))
    return _("Named for this start only")


def _description_of(card: ModelCard) -> str:
    training, backbone = card.training, backbone_title(card.backbone.name)
    sentences = [
        card.description and _(card.description),
        _("{labels}, on the backbone {backbone}.", labels=_labels_of(card), backbone=backbone),
    ]
    if training.photos:
        trained = plural(
            "Trained on {count} photo; shaped by {data}.",
            "Trained on {count} photos; shaped by {data}.",
            training.photos,
            data=wording.comma_list(training.data),
        )
        sentences.append(trained)
    if (share := card.scores.get("category_top1")) is not None:
        right = _("On its validation photos, {share:.0%} of the categories were right.", share=share)
        sentences.append(right)
    if card.finding:
        sentences.append(_("It finds its categories in a photo, and draws their boxes."))
    return " ".join(filter(None, sentences))


def _labels_of(card: ModelCard) -> str:
    categories, attributes = len(card.labels.categories), len(card.labels.attributes)
    counts = [plural("{count} category", "{count} categories", categories)] * bool(categories)
    counts += [plural("{count} attribute", "{count} attributes", attributes)] * bool(attributes)
    return wording.comma_list(counts) or _("Landmarks only")


def _describe_switch(cost: Estimate) -> list[str]:
    """Returns sentences on what switching to a model does to the library."""
    time = wording.describe_duration(cost.seconds)
    if cost.to_analyse:
        update = plural(
            "{count} photo will be analysed again in the background, which takes {time} and {size} of disk. "
            "The library stays searchable meanwhile.",
            "{count} photos will be analysed again in the background, which takes {time} and {size} of disk. "
            "The library stays searchable meanwhile.",
            cost.to_analyse,
            time=time,
            size=wording.describe_size(cost.disk_bytes),
        )
    elif cost.to_retag:
        update = plural(
            "{count} photo will be retagged in {time}, from stored vectors and without opening a photo.",
            "{count} photos will be retagged in {time}, from stored vectors and without opening a photo.",
            cost.to_retag,
            time=time,
        )
    else:
        update = _("Nothing in the library needs updating.")
    losses = {
        _("These predicted tags will go: {names}."): cost.lost_tags,
        _("You will no longer be able to search by {names}."): cost.lost_searches,
    }
    lost = [text.format(names=listed([*map(label_text, names)])) for text, names in losses.items() if names]
    sentences = [update, *(lost or [_("No tags or searches will be lost.")])]
    if cost.disk_bytes > cost.free_bytes:
        free = wording.describe_size(cost.free_bytes)
        sentences.append(_("Only {size} of disk is free, so make room first.", size=free))
    return [*sentences, _("Your own tags stay as they are, and you can switch back at any time.")]


_EXPORTS = {
    ".zip": (N_("For another Fashion Browser (.zip)…"), N_("Fashion Browser models (*.zip)")),
    ".onnx": (N_("As one self-contained ONNX file…"), N_("ONNX models (*.onnx)")),
}


class ModelPanel(QWidget):
    """Describes one model, with buttons to use and export it. `more` are further buttons."""

    switched = Signal()

    def __init__(self, context: AppContext, *more: QWidget) -> None:
        super().__init__()
        self._context = context
        self._opener, self._writer = context.worker(self), context.worker(self)
        self.stored: StoredModel | None = None
        self._model: Model | None = None
        self._name = widgets.TextLabel(role="heading", wrap=True)
        self._description = widgets.TextLabel(role="muted", wrap=True)
        self._terms, self.effect = widgets.TextLabel(role="muted", wrap=True), widgets.TextLabel(wrap=True)
        self._effect_title, self.status = widgets.TextLabel(role="section"), widgets.StatusLabel()
        self.use_button = button(_("Use this model"), self.use, "primary", "check")
        self.export_button = QPushButton(_("Export") + "  ")
        menu = QMenu(self)
        for suffix, (text, _kinds) in _EXPORTS.items():
            menu.addAction(_(text), partial(self.export, suffix))
        self.export_button.setMenu(menu)
        effect = container(column(self._effect_title, self.effect, spacing=6, margin=14), "card")
        buttons = row(self.use_button, self.export_button, *more, None)
        terms = (widgets.TextLabel(_("Terms"), "section"), self._terms)
        content = (self._name, self._description, 8, *terms, 8, effect, 8, buttons, self.status)
        self.setLayout(column(*content, spacing=4))
        context.model_changed.connect(self._refresh)

    @property
    def in_use(self) -> bool:
        return self.stored is not None and self.stored.folder == self._context.model.folder

    def show_model(self, stored: StoredModel) -> None:
        self.stored = stored
        self._name.setText(model_title(stored.name))
        self._description.setText(_description_of(stored.card) if stored.card else str(stored.folder))
        self._terms.setText(terms_of(stored.card) if stored.card else _("Unknown."))
        self.status.say("")
        self._refresh()

    def use(self) -> None:
        stored, model = self.stored, self._model
        if stored is None or model is None:
            return
        # The demo leaves the user's own choice alone, and a model from outside the list can't be remembered.
        remember = stored.listed and not self._context.demo
        self.use_button.setEnabled(False)
        self._writer.queue(
            lambda task: store.activate(stored) if remember else None,
            lambda _result: self._switch(model),
            failed=self._fail,
        )

    def export(self, suffix: str) -> None:
        if (stored := self.stored) is None:
            return
        suggestion = str(Path.home() / f"{stored.key or 'model'}{suffix}")
        if out := dialogs.choose_output(self, _("Export the model"), suggestion, _(_EXPORTS[suffix][1])):
            self.status.say(_("Exporting…"))
            done, backbone_dir = _("Exported to {written}"), self._context.model.backbone_dir
            self._writer.queue(
                lambda task: store.export_model(stored.folder, out, backbone_dir, force=True),
                lambda written: self.status.say(done.format(written=written), "success"),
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

        def open_model(task: Task) -> None:
            model = Model(stored.folder, backbone_dir)
            task.post(self._offer, model, library.switch_cost(model))

        self._opener.latest(open_model, failed=lambda error: self.effect.setText(sentence_for(error)))

    def _offer(self, model: Model, cost: Estimate) -> None:
        self._model = model
        self.effect.setText("\n".join(_describe_switch(cost)))
        self.use_button.setEnabled(True)

    def _switch(self, model: Model) -> None:
        self._context.set_model(model)
        self.switched.emit()

    def _fail(self, error: Exception) -> None:
        self.status.show_error(error)
        self.use_button.setEnabled(self._model is not None)


class ModelsDialog(dialogs.HeadedDialog):
    def __init__(self, context: AppContext, parent: QWidget) -> None:
        self.list = named(QListWidget(), _("Models"))
        self.list.setFixedWidth(270)
        self.list.setWordWrap(True)
        self.remove_button = button(_("Remove"), self.remove)
        self.panel = ModelPanel(context, self.remove_button)
        details = widgets.scrolling(container(column(self.panel, None, margin=2)))
        super().__init__(parent, _("Models"), row(self.list, details, spacing=20))
        self._context = context
        self._worker = context.worker(self)
        self.models: list[StoredModel] = []
        self.import_button = self.add_button(_("Import…"), self.import_model)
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
        if dialogs.confirm(self, _("Remove “{name}”?", name=model.name), text, _("Remove")):

            def remove() -> Path:
                remove_unless_needed(model, self._context.model)
                return self._context.model.folder

            self._reload(remove)

    def _reload(self, change: Callable[[], Path]) -> None:
        """Runs `change`, lists the models again, and selects the one whose folder it returned."""

        def work(task: Task) -> None:
            task.post(self._fill, change(), store.list_models(self._context.first_model_dir))

        self._worker.queue(work, failed=self.panel.status.show_error)

    def _fill(self, chosen: Path, models: list[StoredModel]) -> None:
        self.list.clear()
        self.models = models
        for model in models:
            in_use = model.folder == self._context.model.folder
            icon = theme.icon("check-circle-fill", "accent_text") if in_use else theme.icon("cube", "muted")
            origin = _("In use") if in_use else origin_of(model)
            lines = [model_title(model.name), *([_terms_in_brief(model.card)] if model.card else []), origin]
            self.list.addItem(QListWidgetItem(icon, "\n".join(lines)))
        folders = [model.folder for model in models]
        self.list.setCurrentRow(folders.index(chosen) if chosen in folders else 0)

    def _show_chosen(self, position: int) -> None:
        if position >= 0:
            model = self.models[position]
            self.panel.show_model(model)
            self.remove_button.setEnabled(model.listed and not (model.shipped or self.panel.in_use))
