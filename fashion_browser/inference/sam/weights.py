"""Segment Anything's file, which lies in a subfolder beside SigLIP's."""

from pathlib import Path

from fashion_browser.errors import ModelError
from fashion_browser.inference.downloads import HubError, Published
from fashion_browser.inference.siglip.weights import CHECKPOINT, weights_dir
from fashion_browser.progress import Progress, no_progress
from fashion_browser.translation import _

PUBLISHED = Published(
    "Segment Anything",
    "facebook/sam2.1-hiera-tiny",
    "de431c4043854a71d8101e17995dfe596bf101a5",
    files={CHECKPOINT: (155_908_064, "48c14467e5cf9e51870511feb72c89688e82dd74523142c0538b663e193ac2a7")},
    subfolder="sam2.1-hiera-tiny",
)


def is_ready(backbone_dir: Path | None = None) -> bool:
    return PUBLISHED.is_ready(weights_dir(backbone_dir))


def checkpoint(backbone_dir: Path | None = None) -> Path:
    return PUBLISHED.checked_file(CHECKPOINT, weights_dir(backbone_dir))


def download(progress: Progress = no_progress, backbone_dir: Path | None = None) -> None:
    """Fetches the file, unless it is there. Progress counts bytes."""
    try:
        PUBLISHED.download(progress, weights_dir(backbone_dir))
    except ModelError as error:
        if not isinstance(failure := error.__cause__, HubError):
            raise
        reason = _("{failure}, or copy {name} of {repository} into {folder}.")
        names = {"name": CHECKPOINT, "repository": PUBLISHED.repository, "folder": PUBLISHED.default_folder}
        raise ModelError(reason.format(failure=failure, **names)) from failure
