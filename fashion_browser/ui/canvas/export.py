"""A board as it is arranged, as one A3 page or its picture."""

from pathlib import Path

from PySide6.QtCore import QSizeF
from PySide6.QtGui import QColor, QPainter

from fashion_browser.desk.canvas.contents import MOST_PHOTOS, read_canvas
from fashion_browser.desk.canvas.geometry import bounds
from fashion_browser.desk.canvas.pictures import picture_of
from fashion_browser.errors import LibraryError, PhotoError
from fashion_browser.library.library import Library
from fashion_browser.library.records import Board, SkippedFile
from fashion_browser.outputs import output_file
from fashion_browser.progress import Progress, no_progress
from fashion_browser.translation import _
from fashion_browser.ui import theme
from fashion_browser.ui.canvas.painting import paint_item, transform_of
from fashion_browser.ui.paper import DOTS_A_MILLIMETRE, pdf_pages, png_page
from fashion_browser.ui.photo.images import to_qimage

_LONG, _SHORT, _MARGIN = 420, 297, 16  # Millimetres.
_LEAST_SIDE = 640  # On a crowded page, so that a reader can zoom in.


def export_layout(
    library: Library, board: Board, out: Path, progress: Progress = no_progress, force: bool = False
) -> list[SkippedFile]:
    """Returns the photos whose originals were out of reach. They keep their places."""
    if (page := {".pdf": pdf_pages, ".png": png_page}.get(out.suffix.lower())) is None:
        raise LibraryError(_("A board's layout is a PDF or a PNG; give its name one of those endings."))
    if board.photos > MOST_PHOTOS:
        reason = _("A layout holds up to {most:,} photos; take some off this board.")
        raise LibraryError(reason.format(most=MOST_PHOTOS))
    saved, unsaved = read_canvas(library, board.id)
    if not (items := [*saved, *unsaved]):
        raise LibraryError(_("This board is empty; add photos to it first."))
    box, missed = bounds(items), dict[int, SkippedFile]()
    size = QSizeF(_LONG, _SHORT) if box.width >= box.height else QSizeF(_SHORT, _LONG)
    scale = DOTS_A_MILLIMETRE * min(
        (size.width() - 2 * _MARGIN) / box.width, (size.height() - 2 * _MARGIN) / box.height
    )

    def paint(painter: QPainter) -> None:
        painter.translate(size.width() * DOTS_A_MILLIMETRE / 2, size.height() * DOTS_A_MILLIMETRE / 2)
        painter.scale(scale, scale)
        painter.translate(-(box.x1 + box.x2) / 2, -(box.y1 + box.y2) / 2)
        ground = painter.transform()
        for done, item in enumerate(items):
            progress(done, len(items))
            image, problem = None, ""
            if item.photo is not None:
                side = max(round(scale * max(item.width, item.height)), _LEAST_SIDE)
                try:
                    picture = picture_of(library, item.photo, item.piece, side, cut_out=item.cut_out)
                    image = to_qimage(picture.image)
                    if picture.from_thumbnail:
                        problem = _(
                            "Its thumbnail stands in for it; plug in its drive, or locate its folder."
                        )
                except PhotoError as error:
                    problem = str(error)
                if problem:
                    missed[item.photo] = SkippedFile(library.photos.record(item.photo).path, problem)
            painter.setTransform(transform_of(item) * ground)
            paint_item(painter, item, image, QColor(theme.LIGHT.text))

    with output_file(out, force=force, is_original=library.photos.find) as draft:
        page(draft, board.name, size, [paint])
    return list(missed.values())
