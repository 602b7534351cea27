"""Saves the pictures of a lookbook, which is a PDF or an Illustrator file, as ordinary files."""

import re
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import pypdfium2 as pdfium

from fashion_browser.errors import PhotoError
from fashion_browser.imaging import pdf_photos
from fashion_browser.imaging.metadata.write import with_source
from fashion_browser.imaging.pdf_photos import MOST_PIXELS, PageContent
from fashion_browser.outputs import output_file, path_for
from fashion_browser.progress import Progress, no_progress
from fashion_browser.translation import N_, _

_MOST_BYTES, _MOST_PAGES = 2 * 10**9, 1000
_DRAWN_SIDE = 3000
_SKETCH_PATHS = 30  # A page with so many has a drawing on it, and not just rules and frames.
_END_SEARCHED = 4096
_LONGEST_STEM = 60

_LOCKED = N_("{name} is locked; open it with its password, and save a copy without one.")
_DAMAGED = N_("{name} is cut off or damaged; copy or download it again.")
_NO_PDF = N_("{name} is not a PDF; export the lookbook as one.")
_NO_PDF_CONTENT = N_(
    "{name} was saved without PDF content; save it again in Illustrator with Create PDF Compatible File."
)
_TOO_LONG = N_("{name} is over the limit of {pages:,} pages or {gigabytes} GB; split it.")
_TOO_LARGE = N_("{name} has a page with over {megapixels} megapixels of pictures; export a smaller copy.")
_EMPTY = N_("{name} has only blank pages; choose another file.")

_pdfium_lock = threading.Lock()  # PDFium serves one thread at a time.


class SavedPicture(NamedTuple):
    path: Path
    page: int  # From 1.


def save_pictures(lookbook: Path, folder: Path, progress: Progress = no_progress) -> list[SavedPicture]:
    """Saves each photo once, and each page that has none as it is drawn. It saves all of them or none.

    Nothing is overwritten, and a picture that is in the folder already isn't saved again.
    """
    saved, created, on_page = [], [], Counter[int]()
    try:
        with _opened(lookbook) as document:
            for page, suffix, data in _pictures(lookbook, document, progress):
                on_page[page] += 1
                number = f"p{page:0{len(str(len(document)))}}-{on_page[page]}"
                data = with_source(data, f"{lookbook.name}, page {page}")
                path = path_for(data, folder / f"{short_name(lookbook)} {number}{suffix}")
                if not path.exists():
                    with output_file(path, force=False) as draft:
                        draft.write_bytes(data)
                    created.append(path)
                saved.append(SavedPicture(path, page))
    except BaseException:
        for path in created:
            path.unlink(missing_ok=True)
        raise
    if not saved:
        raise _refusal(_EMPTY, lookbook)
    return saved


def short_name(lookbook: Path) -> str:
    """Returns a name for what is made from a lookbook, which any drive accepts and no scan passes over."""
    return " ".join(re.findall(r"[\w-]+", lookbook.stem))[:_LONGEST_STEM].strip() or "Lookbook"


@contextmanager
def _opened(lookbook: Path) -> Iterator[pdfium.PdfDocument]:
    if not lookbook.is_file():
        raise PhotoError(_("There is no file at {path}; check its name.").format(path=lookbook))
    if (size := lookbook.stat().st_size) > _MOST_BYTES:
        raise _refusal(_TOO_LONG, lookbook)
    with _pdfium_lock, lookbook.open("rb") as file:
        if b"%PDF" not in (start := file.read(1024)):
            reason = _NO_PDF_CONTENT if _is_illustrators(lookbook) else _NO_PDF
            raise _refusal(reason if start else _DAMAGED, lookbook)
        file.seek(max(size - _END_SEARCHED, 0))
        has_end = b"%%EOF" in file.read()
        try:
            with closing(pdfium.PdfDocument(file)) as document:
                # PDFium would open what is left of a broken download, with pictures missing.
                if not (has_end or pdfium.raw.FPDF_DocumentHasValidCrossReferenceTable(document)):
                    raise _refusal(_DAMAGED, lookbook)
                if len(document) > _MOST_PAGES:
                    raise _refusal(_TOO_LONG, lookbook)
                yield document
        except pdfium.PdfiumError as error:
            locked = error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY)
            raise _refusal(_LOCKED if locked else _DAMAGED, lookbook) from error


def _pictures(
    lookbook: Path, document: pdfium.PdfDocument, progress: Progress
) -> Iterator[tuple[int, str, bytes]]:
    """Yields each picture's page, and its file's suffix and bytes."""
    count, pages_with, seen = len(document), Counter[bytes](), set[object]()
    for index in range(count):  # This decodes nothing, so that a refusal comes at once.
        progress(0, count)
        with closing(document[index]) as page:
            content = pdf_photos.read_page(page)
            _check(lookbook, page, content)
            pages_with.update({image.digest for image in content.images})
    for index in range(count):
        progress(index, count)
        with closing(document[index]) as page:
            content, has_photo = pdf_photos.read_page(page), False
            # A picture that recurs behind sketches is their paper.
            sketched = content.paths >= _SKETCH_PATHS
            for parts in pdf_photos.photos_among(content):
                if (key := tuple(part.digest for part in parts)) not in seen:
                    if not (file := pdf_photos.photo_file(parts)):
                        continue
                    seen.add(key)
                    yield index + 1, *file
                has_photo |= not (sketched and pages_with[key[0]] > 1)
        if not has_photo and (drawn := _drawn(document, index)) and hash(drawn) not in seen:
            seen.add(hash(drawn))
            yield index + 1, ".png", drawn


def _check(lookbook: Path, page: pdfium.PdfPage, content: PageContent) -> None:
    if sum({image.digest: image.pixels for image in content.images}.values()) > MOST_PIXELS:
        raise _refusal(_TOO_LARGE, lookbook)
    if _is_illustrators(lookbook) and not content.images and content.paths < _SKETCH_PATHS:
        # Illustrator then writes a page that only says so, in the user's language.
        with closing(page.get_textpage()) as text:
            if all(word in text.get_text_bounded() for word in ("Adobe", "Illustrator", "PDF")):
                raise _refusal(_NO_PDF_CONTENT, lookbook)


def _drawn(document: pdfium.PdfDocument, index: int) -> bytes | None:
    """Returns a page as a PNG, or None if it is blank."""
    # It is loaded afresh, since reading its photos has moved them.
    with closing(document[index]) as page:
        picture = page.render(_DRAWN_SIDE / max(page.get_size())).to_pil().convert("RGB")
    return None if picture.getcolors(1) else pdf_photos.encoded(picture, ".png")


def _is_illustrators(lookbook: Path) -> bool:
    return lookbook.suffix.lower() == ".ai"


def _refusal(reason: str, lookbook: Path) -> PhotoError:
    limits = {"pages": _MOST_PAGES, "gigabytes": _MOST_BYTES // 10**9, "megapixels": MOST_PIXELS // 10**6}
    return PhotoError(_(reason).format(name=lookbook.name, **limits))
