"""`python -m fashion_browser.research.release` rebuilds the shipped models in a folder of its own."""

import argparse
import os
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from fashion_browser.errors import FashionBrowserError
from fashion_browser.inference.card import CARD_FILE
from fashion_browser.inference.siglip import weights
from fashion_browser.jobs.job import TrainingJob
from fashion_browser.locations import MODELS_VARIABLE, cache_dir, shipped_dir
from fashion_browser.research.data import DATA_VARIABLE, home_photos
from fashion_browser.research.markdown import markdown_table
from fashion_browser.research.release import graphs, landmarks, text_vectors, vocabulary_tags
from fashion_browser.research.release.piece_heads import write_piece_heads
from fashion_browser.research.release.piece_spaces import write_piece_spaces
from fashion_browser.training.fitting import Run

# Each step builds on those before it.
_STEPS: dict[str, Callable[[Run], None]] = {
    "graphs": lambda run: graphs.write_siglip_graphs(shipped_dir("models") / "siglip", home_photos().paths),
    "sam": lambda run: graphs.write_sam_graphs(shipped_dir("models") / "sam"),
    "gate": lambda run: text_vectors.write_subjects(shipped_dir("models") / "siglip"),
    "words": lambda run: text_vectors.write_word_vectors(shipped_dir("models") / "siglip"),
    "pieces": write_piece_heads,
    "default": landmarks.write_default_model,
    "commercial": landmarks.write_commercial_model,
    "spaces": write_piece_spaces,
    "default-tags": vocabulary_tags.write_default_tags,
    "commercial-tags": vocabulary_tags.write_commercial_tags,
}


def main(arguments: Sequence[str] | None = None) -> None:
    description = f"Rebuild the shipped models from the photos in {DATA_VARIABLE}."
    parser = argparse.ArgumentParser(description=description)
    out_help = "the folder to build in; by default models, in the work folder"
    parser.add_argument("--out", type=Path, help=out_help)
    work_help = "keeps checkpoints; delete it to start afresh"
    parser.add_argument("--work", type=Path, default=cache_dir() / "release", help=work_help)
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
            print(markdown_table(vocabulary_tags.loss_rows(new_run("losses").quiet())))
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
