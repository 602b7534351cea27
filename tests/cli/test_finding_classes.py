"""A model trained on boxes finds their classes, in the commands, a library, Review and an export."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from fashion_browser.curation.audit.findings import Fault
from fashion_browser.curation.audit.reasons import explain
from fashion_browser.curation.audit.run import AuditRun
from fashion_browser.curation.edits.changes import CATEGORY
from fashion_browser.datasets.dataset import Dataset, remove_annotations
from fashion_browser.datasets.load import load_dataset
from fashion_browser.garments import Box, LabelSchema
from fashion_browser.imaging.decode import load_photo
from fashion_browser.inference.model import Model
from fashion_browser.inference.runtime import Graph
from fashion_browser.inference.single_file import single_file
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.library.library import Library
from fashion_browser.locations import BACKBONE_VARIABLE, CACHE_VARIABLE
from tests.boxed_outfits import NAMES, write_boxed_outfits
from tests.cli.process import run
from tests.conftest import _CACHE_DIR

TESTED = 6


@pytest.fixture(scope="module")
def sheet(tmp_path_factory):
    return write_boxed_outfits(tmp_path_factory.mktemp("boxed"), 24, TESTED)


@pytest.fixture(scope="module")
def trained(sheet, backbone_dir):
    """The model's folder, and the events of its training."""
    places = {BACKBONE_VARIABLE: str(backbone_dir), CACHE_VARIABLE: str(_CACHE_DIR)}
    out = sheet.parent / "model"
    outcome = run("train", sheet, "--out", out, "--no-cross-validate", "--json", **places)
    assert outcome.code == 0, outcome.err
    return out, outcome.lines


@pytest.fixture
def model(trained, real_model):
    return Model(trained[0])


def test_a_class_with_too_few_boxes_is_named_before_training(trained):
    first = trained[1][0]["message"]
    assert "“rare” (1)" in first and "too few boxes" in first and "zib" not in first


def test_the_classes_are_found_under_their_names_and_scored(model, sheet):
    (result,) = run("evaluate", sheet, "--model", model.folder, "--json").lines
    scores = {one["name"]: one for one in result["finding"]["classes"]}
    assert set(scores) == set(NAMES.values()) and scores["vel"]["labelled"] > TESTED
    assert min(one["f1"] for one in scores.values()) > 0.6
    assert result["scores"]["category_top1"] > 0.9  # Naming a given box is scored apart.

    photos = [sheet.with_name(f"{number}.png") for number in range(TESTED)]
    pieces = [
        x for line in run("analyze", *photos, "--model", model.folder, "--json").lines for x in line["pieces"]
    ]
    names = [piece["categories"][0]["name"] for piece in pieces]
    assert {name: names.count(name) for name in scores} == {name: x["found"] for name, x in scores.items()}
    kinds = {(name, piece["kind"]) for name, piece in zip(names, pieces, strict=True)}
    assert {("zib", "other"), ("quon", "top"), ("vel", "shoes")} <= kinds
    # What the dataset never boxed is still found, and is none of its classes.
    assert {name for name, kind in kinds if kind in ("trousers", "skirt")}.isdisjoint(scores)
    assert {"trousers", "skirt"} & {kind for _name, kind in kinds}


def test_a_library_keeps_each_pieces_class(model, sheet, tmp_path):
    (tmp_path / "photos").mkdir()
    photo = Path(shutil.copy(sheet.with_name("0.png"), tmp_path / "photos"))
    fresh = [piece.name for piece in model.analyze(load_photo(photo)).pieces]
    with Library(tmp_path / "library", model) as library:
        library.index([photo.parent])
        assert [piece.name for piece in library.analyze(library.photos.ids()[0]).pieces] == fresh
        assert library.photos.counts().categories["zib"] == 1


class EarlierModel(Model):
    """It has another finder, which gives its classes in another order."""

    def __init__(self, folder):
        super().__init__(folder)
        self.pieces_key = self.tags_key = "earlier"

    def extract(self, *arguments, **options):
        features = super().extract(*arguments, **options)
        pieces = tuple(
            replace(piece, class_scores=np.roll(piece.class_scores, 1)) for piece in features.pieces
        )
        return replace(features, pieces=pieces)


def test_an_earlier_finders_pieces_are_named_by_the_new_model(model, sheet, tmp_path):
    (tmp_path / "photos").mkdir()
    shutil.copy(sheet.with_name("0.png"), tmp_path / "photos")
    with Library(tmp_path / "library", EarlierModel(model.folder)) as library:
        library.index([tmp_path / "photos"])
        before = library.pieces.of([1])[0]
        library.use_model(model)
        library.index_run(lambda _status: None).retag(model)
        after = library.pieces.of([1])[0]
    assert [piece.ref for piece in after] == [piece.ref for piece in before]
    assert {("other", "zib"), ("shoes", "vel")} <= {(piece.kind, piece.category) for piece in after}


def test_review_proposes_the_classes_and_misses_a_box(model, sheet, tmp_path):
    def additions(dataset):
        with FeatureStore(tmp_path / "library") as store:
            audit_run = AuditRun(dataset, model, store)
            audit_run.features.collect()
            audit = audit_run.audit()
        entries = np.concatenate([audit.suspects, audit.blanks])
        unboxed = entries[entries["fault"] == Fault.UNBOXED]
        return [(dataset.paths[x["row"]].name, explain(audit, x).change[CATEGORY]) for x in unboxed]

    dataset = load_dataset(sheet)
    proposed = additions(Dataset.unlabelled("new", LabelSchema(), dataset.photos[:TESTED]))
    assert {name for _photo, name in proposed} == set(NAMES.values())
    hair = dataset.categories.tolist().index(dataset.schema.categories.index("zib"))
    assert (dataset.paths[hair].name, "zib") in additions(remove_annotations(dataset, [hair]))


def test_the_exported_file_gives_the_same_boxes(model, sheet):
    photo, preprocessing = load_photo(sheet.with_name("1.png")), model.card.preprocessing
    pixels = preprocessing.pixels(preprocessing.resize(photo, Box(0, 0, photo.width, photo.height)))
    outputs = Graph(single_file(model.folder)).run(pixels=pixels[None])
    names = np.array(model.card.labels.categories)[outputs["box_categories"].argmax(axis=1)]
    (box,) = outputs["boxes"][names == "zib"]
    (piece,) = (piece for piece in model.analyze(photo).pieces if piece.name == "zib")
    assert Box(*box).scaled(photo.width, photo.height).iou(piece.box) > 0.8
