"""Buttons to choose, add, hide and remove a photo's landmarks and its box."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QIcon, QPainter, QPixmap, QTransform
from PySide6.QtWidgets import QGridLayout, QPushButton, QSizePolicy, QSlider, QWidget

from fashion_browser.curation.edits.annotation import BOX, Point, set_box, set_landmarks
from fashion_browser.curation.review.suggestions import likely_box, predicted_points
from fashion_browser.garments import LANDMARKS, Visibility
from fashion_browser.inference.analysis import Analysis, Landmark
from fashion_browser.translation import _
from fashion_browser.ui import theme
from fashion_browser.ui.photo.markers import paint_markers
from fashion_browser.ui.review.photo.editor import LabelEditor
from fashion_browser.ui.widgets import Label, button, column, icon_button, named, plain_tooltip, row
from fashion_browser.wording import label_text, label_title


class LandmarksPanel(QWidget):
    def __init__(self, editor: LabelEditor) -> None:
        super().__init__()
        self._editor = editor
        self._analysis: Analysis | None = None
        self.buttons = {name: self._button(name) for name in (*LANDMARKS, BOX)}
        self._dots = {(name, shown): _dot(name, shown) for name in LANDMARKS for shown in (True, False)}
        self._plus, self._frame = theme.icon("plus", "muted"), theme.icon("bounding-box")
        self._predict = icon_button("magic-wand", _("Use the predicted landmarks"), self.use_predicted)
        self._hide = icon_button("eye-slash", _("Mark hidden or visible (H)"), editor.toggle_hidden)
        self._remove = icon_button("trash", _("Remove (Delete)"), editor.remove_chosen)
        self._hint = Label(role="caption", wrap=True)
        heat = named(QSlider(Qt.Orientation.Horizontal), _("Heatmap opacity"))
        heat.setRange(0, 100)
        heat.setValue(round(100 * editor.heatmap_opacity))
        heat.valueChanged.connect(lambda value: editor.set_heatmap_opacity(value / 100))
        table = QGridLayout()
        table.setSpacing(1)
        for index, chooser in enumerate(self.buttons.values()):
            table.addWidget(chooser, *divmod(index, 2))
        table.addLayout(row(8, Label(_("Heatmap"), "muted"), heat), len(LANDMARKS) // 2, 1)
        for side in (0, 1):
            table.setColumnStretch(side, 1)
        heading = row(
            Label(_("Landmarks"), "section"), None, self._predict, self._hide, self._remove, spacing=0
        )
        self.setLayout(column(heading, table, self._hint, spacing=3))
        editor.chosen_changed.connect(self._refresh)

    def show_analysis(self, analysis: Analysis | None) -> None:
        self._analysis = analysis
        self._refresh()

    def pick(self, name: str) -> None:
        """Chooses it. A missing one is first added where the model expects it."""
        editor = self._editor
        if editor.image is None:
            return
        if name == BOX and not editor.box:
            points = editor.points or predicted_points(self._analysis)
            editor.changed.emit(set_box(likely_box(points, *editor.photo_rect.size().toTuple())))
        elif name != BOX and name not in editor.points:
            x, y = editor.photo_rect.center().x(), editor.photo_rect.center().y()
            if self._analysis:
                mark = self._analysis.landmarks[LANDMARKS.index(name)]
                x, y = mark.x, mark.y
            editor.changed.emit(set_landmarks({name: Point(round(x), round(y), Visibility.VISIBLE)}))
        editor.choose(name)
        editor.take_keyboard()

    def pick_next(self, step: int) -> None:
        editor = self._editor
        if names := [name for name in LANDMARKS if name in editor.points] + [BOX] * bool(editor.box):
            at = names.index(editor.chosen) + step if editor.chosen in names else min(step, 0)
            self.pick(names[at % len(names)])

    def use_predicted(self) -> None:
        if points := predicted_points(self._analysis):
            change = set_landmarks(dict.fromkeys(self._editor.points) | points)
            self._editor.changed.emit(change)

    def _button(self, name: str) -> QPushButton:
        made = button(f" {_title(name)}", lambda: self.pick(name), "quiet")
        made.setCheckable(True)
        made.setIconSize(QSize(14, 14))
        made.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        made.setStyleSheet("text-align: left; padding: 2px 6px;")
        return made

    def _refresh(self) -> None:
        editor = self._editor
        for name, chooser in self.buttons.items():
            point = editor.points.get(name)
            if point:
                icon = self._dots[name, point.visibility == Visibility.VISIBLE]
                hidden = point.visibility == Visibility.HIDDEN
                meaning = (_("Choose the {name} (hidden)") if hidden else _("Choose the {name}")).format(
                    name=label_text(name)
                )
            elif name == BOX and editor.box:
                icon, meaning = self._frame, _("Choose the box")
            else:
                icon, meaning = (
                    self._plus,
                    _("Add a box") if name == BOX else _("Add the {name}").format(name=label_text(name)),
                )
            chooser.setIcon(icon)
            chooser.setChecked(name == editor.chosen)
            named(chooser, meaning).setToolTip(plain_tooltip(meaning))
        self.setEnabled(editor.image is not None)
        self._predict.setEnabled(bool(predicted_points(self._analysis)))
        self._hide.setEnabled(editor.chosen in editor.points)
        self._remove.setEnabled(editor.chosen is not None)
        self._hint.setText(self._advice())

    def _advice(self) -> str:
        if self._editor.draws_boxes:
            return _("Drag on the photo to draw the box.")
        if self._editor.chosen == BOX:
            return _("Drag it, or use the arrows; Ctrl resizes.")
        if self._editor.chosen:
            return _("Drag it, or use the arrows.")
        return (
            _("Drag a landmark or the box to move it.")
            if self._editor.points
            else _("Click a name to add it.")
        )


def _title(name: str) -> str:
    return _("Box") if name == BOX else label_title(name)


def _dot(name: str, visible: bool) -> QIcon:
    picture = QPixmap(42, 42)
    picture.fill(Qt.GlobalColor.transparent)
    with QPainter(picture) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        paint_markers(painter, [Landmark(name, 21, 21, 1, visible)], QTransform(), radius=15)
    return QIcon(picture)
