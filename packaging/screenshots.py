"""Regenerates docs/images from the demo archive. Run it with the app's own Python."""

import os
import tempfile
from pathlib import Path

from PIL import Image

from fashion_browser import locations
from fashion_browser.cli.options import open_model
from fashion_browser.cli.output import stage_bars
from fashion_browser.inference import store
from fashion_browser.inference.model import Model
from fashion_browser.inference.siglip import weights
from fashion_browser.ui.app import application
from fashion_browser.ui.browse.comparison import ComparePage
from fashion_browser.ui.browse.page import BrowsePage
from fashion_browser.ui.browse.state import BrowseState
from fashion_browser.ui.demo import open_demo, settle
from fashion_browser.ui.page import AppContext
from fashion_browser.ui.window import MainWindow

IMAGES = Path(__file__).resolve().parents[1] / "docs" / "images"


def main() -> None:
    model = open_model(store.default_model_dir(), None)
    os.environ[locations.BACKBONE_VARIABLE] = str(weights.weights_dir())
    # A home of its own keeps the user's appearance, tags and last place out of the pictures.
    with tempfile.TemporaryDirectory() as home:
        os.environ[locations.HOME_VARIABLE] = home
        take_pictures(model)


def take_pictures(model: Model) -> None:
    application("offscreen")
    with stage_bars() as progress:
        library, demo = open_demo(model, progress)
    window, context = MainWindow(), AppContext(library, model, demo)
    window.show_context(context)
    window.resize(1360, 820)
    window.show()

    def take(name: str) -> None:
        settle(window, context)
        picture = Image.fromqpixmap(window.grab()).convert("RGB")
        picture.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=1000).save(
            IMAGES / f"{name}.png", optimize=True
        )
        print(IMAGES / f"{name}.png")

    take("canvas")
    page = window.findChildren(BrowsePage)[0]
    page.navigator.visit_new()
    context.open_in("browse", demo.photos_to_drop[0])
    take("browse")
    page.navigator.visit(BrowseState(view="map"))
    take("map")
    seasons = [f"folder:{demo.archive / name}" for name in ("Spring Summer", "Autumn Winter")]
    page.navigator.visit(BrowseState(view="compare"))
    window.findChildren(ComparePage)[0].choose(seasons)
    take("compare")
    for name in ("review", "train"):
        context.open_in(name, demo.dataset)
        take(name)
    window.shut_down()


if __name__ == "__main__":
    main()
