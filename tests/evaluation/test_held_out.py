import hashlib
import io
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from fashion_browser.curation.training import with_training_splits
from fashion_browser.datasets.labels import merge_classes
from fashion_browser.errors import DatasetError, ModelError
from fashion_browser.evaluation.answers import choose_photos
from fashion_browser.inference.card import LEARNED_FILE, TrainingRecord, read_card, write_card
from fashion_browser.inference.learned import LearnedPhotos
from fashion_browser.inference.model import Model


@pytest.fixture
def unsplit(demo_dataset):
    return replace(demo_dataset.take(range(40)), splits=[""] * 40, columns={"sender": [*"abcdefghij"] * 4})


@pytest.fixture
def trained_on(tiny_model_dir, tmp_path):
    """The tiny model, with the records of a run on this dataset. 0.1 kept no hashes, and 0.2 no sketches."""

    def trained_on(dataset, seed=0, *, hashes=True, sketches=True):
        folder = shutil.copytree(tiny_model_dir, tmp_path / "model")
        card, learned = read_card(folder), LearnedPhotos.of(dataset).pack()
        if not sketches:
            arrays, buffer = np.load(io.BytesIO(learned)), io.BytesIO()
            np.savez(buffer, train=arrays["train"], val=arrays["val"])
            learned = buffer.getvalue()
        card.training = TrainingRecord(data=[dataset.name], photos=len(dataset.rows_in("train")), seed=seed)
        card.files.pop(LEARNED_FILE, None)
        if hashes:
            (folder / LEARNED_FILE).write_bytes(learned)
            card.files[LEARNED_FILE] = hashlib.sha256(learned).hexdigest()
        write_card(folder, card)
        return Model(folder)

    return trained_on


def paths_in(dataset, split):
    return dataset.take_splits(split).paths


@pytest.mark.parametrize(
    ("splits", "asked", "chosen", "photos"),
    [
        (["train", "val", "test", "test"], None, "test", 2),
        (["train", "val", "test", "test"], "all", "all", 4),
        (["train", "val", "train", ""], None, "val", 1),
        (["train", "query", "gallery", "gallery"], "test", "test", 3),
        ([""] * 4, "test", "all", 4),
    ],
)
def test_the_held_out_photos_are_scored(
    demo_dataset, trained_on, scoring_store, splits, asked, chosen, photos
):
    dataset, model = (
        replace(demo_dataset.take(range(4)), splits=splits),
        trained_on(demo_dataset.take(range(9, 20))),
    )
    scored = choose_photos(dataset, model, scoring_store, asked, None)
    assert (scored.split, len(scored.dataset), scored.left_out) == (chosen, photos, 0)


def test_a_missing_split_is_refused(unsplit, trained_on, scoring_store):
    with pytest.raises(DatasetError, match="has no val split; choose all"):
        choose_photos(unsplit, trained_on(unsplit), scoring_store, "val", None)


@pytest.mark.parametrize("hashes", [True, False])
def test_the_split_made_for_training_is_found_again(unsplit, trained_on, scoring_store, hashes):
    trained = with_training_splits(unsplit, scoring_store, 5, "sender")
    model = trained_on(trained, 5, hashes=hashes)
    for asked, split in ((None, "test"), ("val", "val"), ("train", "train"), ("all", "test")):
        assert choose_photos(unsplit, model, scoring_store, asked, None).dataset.paths == paths_in(
            trained, split
        )


def test_learned_photos_are_left_out_under_any_name_labels_or_split(
    unsplit, trained_on, scoring_store, tmp_path
):
    trained = with_training_splits(unsplit, scoring_store, 0, None)
    model, held_out = trained_on(trained), trained.rows_in("test")
    copies = [shutil.copy(path, tmp_path / f"copy {row}.jpg") for row, path in enumerate(unsplit.paths)]
    changed = replace(
        merge_classes(unsplit, {"Tee": "Dress"}), name="Other", paths=copies, splits=["test"] * 40
    )
    chosen = choose_photos(changed, model, scoring_store, None, None)
    assert chosen.dataset.paths == [copies[row] for row in held_out]
    assert chosen.left_out == 40 - len(held_out)
    assert chosen.notes == [f"{chosen.left_out} photos that the model learned from are left out."]


@pytest.mark.parametrize("hashes", [True, False])
def test_with_no_new_photo_only_the_train_split_is_scored(unsplit, trained_on, scoring_store, hashes):
    model = trained_on(replace(unsplit, splits=["train"] * 40), hashes=hashes)
    for split in (None, "test", "all"):
        with pytest.raises(DatasetError, match="--split train"):
            choose_photos(unsplit, model, scoring_store, split, None)
    chosen = choose_photos(unsplit, model, scoring_store, "train", None)
    assert len(chosen.dataset) == 40
    assert "flatters" in chosen.notes[-1]


def saved_again(
    paths, folder, suffix=".jpg", size=lambda width, height: (width // 2, height // 2), **options
):
    copies = [folder / f"copy {number}{suffix}" for number in range(len(paths))]
    for path, copy in zip(paths, copies, strict=True):
        with Image.open(path) as image:
            image.convert("RGB").resize(size(*image.size)).save(copy, **options)
    return copies


@pytest.mark.parametrize(
    "how",
    [
        {},
        {"size": lambda width, height: (3 * width, 3 * height), "suffix": ".png"},
        {"size": lambda width, height: (224, 224), "suffix": ".webp"},
        {"size": lambda width, height: (width, height), "quality": 40},
    ],
    ids=["halved", "enlarged", "squashed", "recompressed"],
)
def test_copies_are_left_out_without_their_originals(unsplit, trained_on, scoring_store, tmp_path, how):
    model = trained_on(replace(unsplit, splits=["train"] * 25 + ["val"] * 5 + ["test"] * 10))
    copies = saved_again(unsplit.paths, tmp_path, **how)
    other = replace(unsplit, name="Other", paths=copies, splits=["test"] * 40)
    chosen = choose_photos(other, model, scoring_store, None, None)
    assert (chosen.dataset.paths, chosen.left_out) == (copies[30:], 30)


@pytest.mark.parametrize("record", [{"hashes": False}, {"sketches": False}], ids=["0.1", "0.2"])
def test_an_older_model_knows_the_copies_of_originals_in_the_dataset(
    unsplit, trained_on, scoring_store, tmp_path, record
):
    trained = replace(unsplit, splits=["train"] * 25 + ["val"] * 5 + ["test"] * 10)
    leaking = replace(trained, paths=[*trained.paths[:36], *saved_again(trained.paths[:4], tmp_path)])
    chosen = choose_photos(leaking, trained_on(trained, **record), scoring_store, None, None)
    assert (chosen.dataset.paths, chosen.left_out) == (trained.paths[30:36], 4)


def test_a_changed_record_is_damage(unsplit, trained_on, scoring_store):
    model = trained_on(replace(unsplit, splits=["train"] * 40))
    (model.folder / LEARNED_FILE).write_bytes(LearnedPhotos.of(unsplit).pack())
    with pytest.raises(ModelError, match="damaged"):
        choose_photos(unsplit, model, scoring_store, None, None)
