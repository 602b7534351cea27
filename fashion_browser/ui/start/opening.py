"""What the command line asked the window to open."""

from dataclasses import dataclass
from pathlib import Path

from fashion_browser.inference.model import Model
from fashion_browser.inference.store import active_model_dir
from fashion_browser.locations import data_dir, default_library_dir


@dataclass(frozen=True)
class Launch:
    library: Path | None = None
    model: Path | None = None
    backbone_dir: Path | None = None

    @property
    def library_dir(self) -> Path:
        return (self.library or default_library_dir()).absolute()

    def open_model(self) -> Model:
        return Model(self.model or active_model_dir(), self.backbone_dir)


def demo_library_dir() -> Path:
    return data_dir().absolute() / "demo" / "library"
