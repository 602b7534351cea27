"""Builds a one-folder app in dist/, with the backbone inside: it needs no Python and no network."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from environment import ROOT, Environment, SetupError, run_script, say
from system_packages import missing_packages, offer


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--with-training", action="store_true", help="add the trainer, and PyTorch with it")
    parser.add_argument(
        "--backbone-dir", type=Path, help="take the backbone from here instead of downloading it"
    )
    options = parser.parse_args(arguments)
    if sys.platform == "linux":
        offer(missing_packages())  # The bundle takes its copies of Qt's libraries from this system.
    # An environment of its own, so that the bundle holds only what the app asks for.
    work = ROOT / "build" / ("bundle-with-training" if options.with_training else "bundle")
    extras = ["bundle", "train"] if options.with_training else ["bundle"]
    environment = Environment(work / "venv")
    if not environment.has(extras):
        environment.install(extras)
    if options.backbone_dir:
        os.environ["FASHION_BROWSER_BACKBONE_DIR"] = str(options.backbone_dir.absolute())
    spec, dist = ROOT / "packaging" / "fashion-browser.spec", ROOT / "dist"
    places = ["--workpath", str(work), "--distpath", str(dist)]
    if subprocess.call([environment.python, "-m", "PyInstaller", "--noconfirm", *places, spec]):
        raise SetupError("The bundle was not built, for the reason given above.")
    say(f"The app is {dist / ('Fashion Browser.app' if sys.platform == 'darwin' else 'fashion-browser')}")
    return 0


if __name__ == "__main__":
    run_script(main)
