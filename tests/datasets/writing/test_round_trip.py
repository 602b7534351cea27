import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from fashion_browser.datasets.dataset import SPLITS, UNKNOWN, Dataset
from fashion_browser.datasets.load import load_dataset
from fashion_browser.datasets.values import is_blank, label_key
from fashion_browser.datasets.write import offered_formats, write_dataset
from fashion_browser.garments import TYPE_LANDMARKS, AttributeGroup, LabelSchema, Visibility
from tests.datasets.helpers import by_photo, make_photos

SEEDED = settings(
    max_examples=20,
    phases=[Phase.generate],
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
PHOTOS = ("a.jpg", "b, c.jpg", "été/裙 子.jpg", "=d.jpg", "e/e.png", "007.jpg")
AWKWARD = (
    "=SUM(A1)",
    "'=1",
    "-5 cm",
    'say "hi"',
    "faux",
    "yes",
    "007",
    "Robe d'été",
    "连衣裙",
    "v_neck",
    "@home",
    "black, white",
    "a; b | c",
    "why?",
    "NA",
    "unknown",
    "(none)",
    "true",
    "[new]",
)
names = st.sampled_from(AWKWARD) | st.from_regex(r"[A-Zéß裙][a-z]{2,5}( [a-z]{2})?x", fullmatch=True)
pixels = st.integers(200, 50_000).map(lambda hundredths: hundredths / 100)


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return make_photos(tmp_path_factory.mktemp("photos"), *PHOTOS, size=(1000, 1000))


def distinct(values, least, most):
    return st.lists(values, min_size=least, max_size=most, unique_by=label_key).map(tuple)


@st.composite
def schemas(draw):
    categories = draw(distinct(names | st.sampled_from(["Other", "Top; cropped, red"]), 1, 4))
    groups = tuple(
        AttributeGroup(name, draw(distinct(names, 1, 3)), draw(st.booleans()))
        for name in draw(distinct(st.sampled_from(["tags", "attributes", "split", "Col é"]), 0, 3))
    )
    return LabelSchema(
        categories, groups, {name: draw(st.sampled_from(list(TYPE_LANDMARKS))) for name in categories}
    )


@st.composite
def datasets(draw, photos, plain):
    """A plain one has only what Anno_fine can hold."""
    schema, paths = draw(schemas()), draw(st.lists(st.sampled_from(photos), min_size=1, unique=True))
    dataset = Dataset.unlabelled("Mine", schema, paths)
    for row in range(len(paths)):
        category = dataset.categories[row] = draw(
            st.integers(0 if plain else UNKNOWN, len(schema.categories) - 1)
        )
        dataset.splits[row] = draw(st.sampled_from(SPLITS if plain else (*SPLITS, "", "query")))
        dataset.items[row] = "" if plain else draw(st.just("") | names.filter(lambda n: not is_blank(n)))
        for group, columns in zip(schema.groups, schema.group_columns, strict=True):
            size = len(group.values)
            one_of = st.sampled_from([UNKNOWN, *np.eye(size)])
            any_of = st.lists(st.integers(UNKNOWN, 1), min_size=size, max_size=size)
            dataset.attributes[row, columns] = draw(one_of if group.exclusive else any_of)
        if draw(st.booleans()):
            corner = np.array([draw(pixels), draw(pixels)])
            dataset.boxes[row] = *corner, *(corner + draw(pixels))
        slots = TYPE_LANDMARKS[schema.garment_types[schema.categories[category]] if plain else "full"]
        for slot in draw(st.sets(st.sampled_from(slots), max_size=3)):
            dataset.visibility[row] = np.maximum(dataset.visibility[row], Visibility.ABSENT)
            dataset.visibility[row, slot] = Visibility.VISIBLE if plain else draw(st.integers(1, 2))
            dataset.landmarks[row, slot] = draw(pixels), draw(pixels)
    return (
        dataset if plain else replace(dataset, columns={"buyer": [draw(names) for _ in paths]}, terms="CC0")
    )


def assert_survives(dataset, formats):
    current = dataset
    with tempfile.TemporaryDirectory() as folder:
        for step, format in enumerate(formats):
            written = write_dataset(replace(current, records=None), format, Path(folder, str(step)))
            current = load_dataset(written.path)
            assert written.losses == ()
    current = current.take([current.paths.index(path) for path in dataset.paths])
    assert by_photo(current) == by_photo(dataset)
    assert (current.schema, current.columns, current.terms) == (
        dataset.schema,
        dataset.columns,
        dataset.terms,
    )
    assert np.array_equal(current.attributes, dataset.attributes)
    assert np.array_equal(current.visibility, dataset.visibility)


@SEEDED
@given(data=st.data(), formats=st.permutations(["csv", "coco", "anno_fine"]))
def test_sheet_coco_and_anno_fine_round_trip_in_any_order(photos, data, formats):
    assert_survives(data.draw(datasets(photos, plain=True)), formats)


@SEEDED
@given(data=st.data(), formats=st.permutations(["csv", "tsv", "xlsx", "coco"]))
def test_sheets_and_coco_hold_every_kind_of_label(photos, data, formats):
    assert_survives(data.draw(datasets(photos, plain=False)), formats)


@SEEDED
@given(data=st.data(), format=st.sampled_from(list(offered_formats())))
def test_whatever_changes_is_named(photos, data, format):
    dataset = replace(data.draw(datasets(photos, plain=data.draw(st.booleans()))), columns={})
    with tempfile.TemporaryDirectory() as folder:
        written = write_dataset(dataset, format, Path(folder))
        before, after = (
            sorted(map(str, by_photo(each).values())) for each in (dataset, load_dataset(written.path))
        )
    assert before == after or written.losses


@pytest.mark.parametrize("flags", [[[1, UNKNOWN], [UNKNOWN, 0]], [[0, UNKNOWN], [1, UNKNOWN]]])
def test_an_unknown_flag_never_becomes_a_no(photos, flags):
    schema = LabelSchema(groups=(AttributeGroup("attributes", ("kids", "lined"), exclusive=False),))
    dataset = Dataset.unlabelled("Mine", schema, photos[:2])
    dataset.attributes[:] = flags
    assert_survives(dataset, ["csv", "coco"])


def test_each_loss_is_named_with_its_photos(coco, tmp_path):
    dataset = replace(load_dataset(coco).take([0, 2, 3]), has_own_ids=False)
    dataset.items[0], dataset.splits[:2] = "A1", ("query", "val")
    losses = write_dataset(dataset, "anno_fine", tmp_path / "fine").losses
    assert [loss.removeprefix("DeepFashion Anno_fine can't hold ") for loss in losses] == [
        "that a landmark is hidden, so it becomes visible (1 photo).",
        "a photo with no split, so it goes to train (1 photo).",
        "the split “query” (1 photo).",
        "which item a photo shows (1 photo).",
        "the column “studio” (1 photo).",
    ]
    losses = " ".join(write_dataset(dataset, "folders", tmp_path / "folders").losses)
    assert all(
        lost in losses for lost in ("attributes in “pattern”", "boxes (1 photo)", "landmarks (2 photos)")
    )


@pytest.mark.parametrize("format", ["csv", "coco", "anno_fine", "deepfashion"])
def test_the_files_say_it_all_to_a_reader_without_the_saved_options(anno_fine, tmp_path, format):
    dataset = replace(load_dataset(anno_fine), records=None)
    path = write_dataset(dataset, format, tmp_path / "out").path
    (saved,) = (tmp_path / "out").glob("*.reading.json")
    saved.unlink()
    assert by_photo(load_dataset(path)) == by_photo(dataset)


def test_photos_of_one_name_both_reach_their_class_folder(tmp_path):
    paths = make_photos(tmp_path, "old/a.jpg", "new/A.jpg")
    dataset = Dataset.unlabelled("Mine", LabelSchema(("../Tops",)), paths)
    dataset.categories[:] = 0
    written = write_dataset(dataset, "folders", tmp_path / "out")
    assert sorted(path.name for path in (tmp_path / "out" / "_._Tops").iterdir()) == ["A-2.jpg", "a.jpg"]
    assert "the category “../Tops”" in written.losses[0]
