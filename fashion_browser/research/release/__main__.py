"""`python -m fashion_browser.training.release DATA`, in a checkout. An interrupted run resumes."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from fashion_browser.errors import FashionBrowserError
from fashion_browser.files import write_atomically
from fashion_browser.inference.card import GATE_FILE
from fashion_browser.inference.model import Model
from fashion_browser.inference.siglip import weights
from fashion_browser.jobs.job import Event, TrainingJob
from fashion_browser.locations import cache_dir, shipped_dir
from fashion_browser.research.release.piece_head import write_piece_heads
from fashion_browser.research.release.prompts import gate_arrays
from fashion_browser.research.release.recipes import (
    RECIPES,
    Recipe,
    finish,
    tag_data,
    whole_and_piece,
    write_tags,
)
from fashion_browser.research.release.siglip_graphs import write_backbone_graphs
from fashion_browser.research.release.training_data import HOME_SHEET, by_sender
from fashion_browser.training.fitting import Run
from fashion_browser.training.frozen import learn_features
from fashion_browser.training.saving import FeatureParts, pack_arrays

_PIECES, _TAGS = "pieces", "tags"
_NE = "landmark_ne_median"


def main() -> None:
    parser = argparse.ArgumentParser(description="Rebuild the shipped models, in place.")
    parser.add_argument("data", type=Path, help="the folder that holds the labelled photos")
    parser.add_argument("--only", choices=[_PIECES, *(recipe.name.lower() for recipe in RECIPES), _TAGS])
    parser.add_argument(
        "--work", type=Path, default=cache_dir() / "release", help="delete it to start afresh"
    )
    parser.add_argument("--graphs", action="store_true", help="rebuild SigLIP's graphs first")
    options, shared = parser.parse_args(), shipped_dir("models") / "siglip"
    try:
        weights.download()
        if options.graphs:
            write_backbone_graphs(shared, by_sender(options.data / HOME_SHEET).paths)
        write_atomically(shared / GATE_FILE, pack_arrays(gate_arrays()))
        if options.only in (None, _PIECES):
            job = TrainingJob(dataset=options.data, out=options.work / _PIECES, resume=True)
            write_piece_heads(options.data, job.out, Run(job, _print))
        for recipe in RECIPES:
            if options.only in (None, recipe.name.lower()):
                _build(recipe, options.data, options.work)
        if options.only in (None, RECIPES[0].name.lower(), _TAGS):
            _tag_pieces_too(RECIPES[0], options.data, options.work)
    except FashionBrowserError as error:
        sys.exit(str(error))


def _build(recipe: Recipe, data: Path, work: Path) -> None:
    job = TrainingJob(
        dataset=data,
        out=work / recipe.name.lower(),
        name=recipe.name,
        epochs=recipe.landmark_epochs,
        second_view=recipe.more_views,
        boxed_view=recipe.more_views,
        resume=True,
    )
    run = Run(job, _print)
    features = learn_features(recipe.dataset(data, work, run), run)
    finish(shipped_dir("models") / recipe.folder, recipe, *features, run)


def _tag_pieces_too(recipe: Recipe, data: Path, work: Path) -> None:
    """Pieces need a whole model to be found with, so its classifier is trained once more."""
    model = Model(shipped_dir("models") / recipe.folder)
    run = Run(TrainingJob(dataset=data, out=work / _TAGS, name=recipe.name), _print)
    vectors = whole_and_piece(tag_data(data, work, run), model, work / f"views-{model.pieces_key}.npy", run)
    parts = replace(FeatureParts.of(model), scores={_NE: model.card.scores[_NE]})
    write_tags(model.folder, recipe, parts, vectors, run)


def _print(event: Event) -> None:
    print(event.model_dump_json(), flush=True)


if __name__ == "__main__":
    main()
