"""Review's commands on outlines: mending the selected annotation's, and turning every box into one."""

from collections.abc import Callable

from PySide6.QtWidgets import QWidget

from fashion_browser.curation import outlining
from fashion_browser.curation.edits.changes import Change
from fashion_browser.curation.review.open_photo import OpenPhoto
from fashion_browser.imaging.decode import load_photo
from fashion_browser.imaging.silhouette import Silhouette
from fashion_browser.inference.sam import weights
from fashion_browser.inference.sam.tracing import TRACING_SIDE
from fashion_browser.translation import _
from fashion_browser.ui import dialogs
from fashion_browser.ui.mending import Draft, MendingDialog, Opening, SegmenterDownload
from fashion_browser.ui.page import sentence_for
from fashion_browser.ui.review.state import OpenReview
from fashion_browser.ui.tasks import Task
from fashion_browser.ui.widgets import ProgressStrip, StatusLabel, TextLabel
from fashion_browser.wording import plural


def mend_outline(
    review: OpenReview,
    parent: QWidget,
    photo: OpenPhoto,
    size: tuple[int, int],
    change: Callable[[Change], object],
) -> None:
    """Opens the mending tool on the selected annotation's outline or, without one, on what its box holds."""
    labels, path = photo.labels, photo.session.path(photo.row)
    box, before = (
        labels.box,
        outlining.as_silhouette(labels.outline, *size) if labels.outline else Silhouette(),
    )

    def load() -> Opening:
        trace = (lambda tracer: tracer.boxed(box)) if box and not before else None
        return Opening(load_photo(path, TRACING_SIDE), Draft(before), trace)

    def keep(draft: Draft) -> None:
        if draft.silhouette != before:
            change(outlining.redrawn(outlining.as_outline(draft.silhouette, *size)))

    dialog = MendingDialog(review.context, parent, load)
    dialog.mended.connect(keep)
    dialog.open()


class OutliningDialog(dialogs.HeadedDialog):
    """Turns boxes into outlines. Each photo's are saved as they come, so it may be stopped at any time."""

    def __init__(self, review: OpenReview, parent: QWidget) -> None:
        text = _(
            "Each box that has no outline gets one, and is marked model-labelled until you confirm it. "
            "That takes a few seconds a photo. You can stop at any time, and carry on later."
        )
        self._progress, self.status = ProgressStrip(None), StatusLabel()
        content = TextLabel(text, wrap=True), self._progress, self.status
        super().__init__(parent, _("Turn all boxes into outlines"), *content, accept=_("Start"))
        self._review, self._worker = review, review.context.worker(self)
        self._count = 0
        self._problems: list[tuple[object, str]] = []
        self.finished.connect(lambda: self._worker.cancel())

    def accept(self) -> None:
        corrections, backbone_dir = self._review.session.corrections, self._review.context.model.backbone_dir

        def work(task: Task) -> bool:
            if ready := weights.is_ready(backbone_dir):
                for photo in outlining.outline_boxes(corrections, backbone_dir, task.progress):
                    task.post(self._take, photo)
            return ready

        self.accept_button.hide()
        self.buttons.buttons()[-1].setText(_("Stop"))
        self._progress.start(_("Tracing outlines"))
        self._worker.latest(work, self._finish, failed=self._fail, progress=self._progress.advance)

    def _take(self, photo: outlining.OutlinedPhoto) -> None:
        self._review.edit(changes := photo.changes(self._review.session))
        self._count += len(changes)
        if photo.problem:
            self._problems.append((photo.path, photo.problem))

    def _finish(self, ready: bool) -> None:
        context, parent = self._review.context, self.parentWidget()
        if not ready:
            download = SegmenterDownload(context, self)
            download.accepted.connect(self.accept)
            download.rejected.connect(self.reject)
            download.open()
            return
        super().accept()
        context.notify(plural("Outlined {count} box.", "Outlined {count} boxes.", self._count))
        if self._problems and parent:
            title = plural("{count} photo had a problem", "{count} photos had a problem", len(self._problems))
            dialogs.show_errors(parent, title, self._problems)

    def _fail(self, error: Exception) -> None:
        self._progress.finish()
        self.status.say(sentence_for(error), "danger")
