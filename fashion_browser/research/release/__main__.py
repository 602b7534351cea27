"""`python -m fashion_browser.research.release` rebuilds the shipped models in a folder of its own."""

import argparse
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from fashion_browser.errors import FashionBrowserError
from fashion_browser.files import write_atomically
from fashion_browser.inference.card import CARD_FILE, GATE_FILE
from fashion_browser.inference.siglip import weights
from fashion_browser.jobs.job import TrainingJob
from fashion_browser.locations import MODELS_VARIABLE, cache_dir, shipped_dir
from fashion_browser.research.data import DATA_VARIABLE, home_photos
from fashion_browser.research.markdown import markdown_table
from fashion_browser.research.release import recipes, vocabulary_tags
from fashion_browser.research.release.long_tail import loss_rows
from fashion_browser.research.release.piece_head import write_piece_heads
from fashion_browser.research.release.piece_space import write_piece_spaces
from fashion_browser.research.release.prompts import gate_arrays
from fashion_browser.research.release.sam_graphs import write_sam_graphs
from fashion_browser.research.release.siglip_graphs import write_backbone_graphs
from fashion_browser.research.release.word_vectors import write_word_vectors
from fashion_browser.training.fitting import Run
from fashion_browser.training.saving import pack_arrays

# Each step builds on those before it.
_STEPS = {
    "graphs": lambda run: write_backbone_graphs(shipped_dir("models") / "siglip", home_photos().paths),
    "sam": lambda run: write_sam_graphs(shipped_dir("models") / "sam"),
    "gate": lambda run: write_atomically(
        shipped_dir("models") / "siglip" / GATE_FILE, pack_arrays(gate_arrays())
    ),
    "words": lambda run: write_word_vectors(shipped_dir("models") / "siglip"),
    "pieces": write_piece_heads,
    "default": lambda run: recipes.build_model(recipes.DEFAULT, run),
    "commercial": lambda run: recipes.build_model(recipes.COMMERCIAL, run),
    "spaces": write_piece_spaces,
    "default-tags": vocabulary_tags.write_default_tags,
    "commercial-tags": vocabulary_tags.write_commercial_tags,
}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=f"Rebuild the shipped models from the photos in {DATA_VARIABLE}."
    )
    parser.add_argument(
        "--out", type=Path, help="the folder to build in; by default models, in the work folder"
    )
    parser.add_argument(
        "--work",
        type=Path,
        default=cache_dir() / "release",
        help="keeps checkpoints; delete it to start afresh",
    )
    parser.add_argument("--only", choices=list(_STEPS)[1:], help="build this part alone")
    parser.add_argument("--graphs", action="store_true", help="rebuild SigLIP's graphs first")
    parser.add_argument("--losses", action="store_true", help="build nothing; compare losses on the tags")
    options = parser.parse_args(arguments)
    steps = [step for step in list(_STEPS)[1:] if options.only in (None, step, step.removesuffix("-tags"))]

    def new_run(name: str) -> Run:
        job = TrainingJob(dataset=options.work, out=options.work.absolute() / name, resume=True)
        return Run(job, lambda event: print(event.model_dump_json(), flush=True))

    try:
        weights.download()
        if options.losses:
            print(markdown_table(loss_rows(new_run("losses").quietly(seed=0))))
            return
        out = (options.out or options.work / "models").resolve()
        _build_in(out)
        for step in ["graphs"] * options.graphs + steps:
            _STEPS[step](new_run(step))
    except FashionBrowserError as error:
        sys.exit(str(error))
    print(f"The models are in {out}. Set {MODELS_VARIABLE} to it to try or score them.", file=sys.stderr)


def _build_in(out: Path) -> None:
    """Starts `out` as a copy of the shipped models, and has this process read and write it in their place."""
    shipped = shipped_dir("models").resolve()
    if out.is_relative_to(shipped):
        raise FashionBrowserError(f"{out} is within the models in use; build in another folder.")
    if not (out / CARD_FILE).exists():
        if out.is_file() or any(out.glob("*")):
            raise FashionBrowserError(f"{out} holds other files; build in an empty folder.")
        shutil.copytree(shipped, out, dirs_exist_ok=True)
    os.environ[MODELS_VARIABLE] = str(out)


if __name__ == "__main__":
    main()
