import re
import tempfile
from collections import Counter
from dataclasses import replace
from itertools import chain, permutations, product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from fashion_browser.datasets.dataset import SPLITS, UNKNOWN, Dataset
from fashion_browser.datasets.export import offered_formats, write_dataset
from fashion_browser.datasets.load import load_dataset
from fashion_browser.datasets.options import ReadOptions
from fashion_browser.datasets.outline import Outline
from fashion_browser.datasets.values import is_blank
from fashion_browser.garments import TYPE_LANDMARKS, AttributeGroup, LabelSchema, Visibility, label_key
from tests.datasets.helpers import by_photo, make_photos

SEEDED = settings(
    max_examples=20,
    phases=[Phase.generate],
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
LEFT_OUT = "annotation that lacks|more than one annotation"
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


@st.composite
def outfits(draw, photos):
    """Several annotations a photo, some of them outlined, model-labelled or partly outside it."""
    dataset = draw(datasets(photos, plain=draw(st.booleans())))
    paths = draw(st.lists(st.sampled_from(dataset.paths), min_size=len(dataset), max_size=len(dataset)))
    splits = dict(zip(dataset.paths, dataset.splits, strict=True))
    dataset = replace(dataset, paths=paths, splits=[splits[path] for path in paths])
    for row in np.flatnonzero(dataset.has_box):
        dataset.boxes[row] += draw(st.sampled_from([0, 0, 0, 490]))
        x1, y1, x2, y2 = dataset.boxes[row]
        if draw(st.booleans()):
            dataset.outlines[row] = Outline.of_polygons([[x1, y1, x2, y1, x2, y2 - draw(st.integers(0, 1))]])
        dataset.model_labelled[row] = draw(st.booleans())
    return dataset.take(
        [row for row in range(len(dataset)) if not dataset.is_bare[row] or paths.count(paths[row]) == 1]
    )


def near(first, second, tolerance=0.011):
    return np.allclose(first, second, rtol=0, atol=tolerance, equal_nan=True)


def attributes_of(dataset, row):
    pairs = dataset.schema.attribute_pairs
    flags = zip(pairs, dataset.attributes[row].tolist(), strict=True)
    return {(group, label_key(name)): flag for (group, name), flag in flags if flag != UNKNOWN}


def either(excused, words):
    return words if excused else f"corrupt: {words}"


def label_changes(before, row, after, its_row):
    """Yields the words of the message that excuses each change, or "corrupt" where none could.

    A message excuses only what it says: that a label is gone, or has changed in the one way that it names.
    """

    old, new = before.category(row), after.category(its_row)
    if label_key(old) != label_key(new):
        yield either(not new or re.sub(r"\W|_", "", new) == re.sub(r"\W|_", "", old), "the category")
    old, new = attributes_of(before, row), attributes_of(after, its_row)
    if old != new:
        yield either(new.items() <= old.items(), "attributes in")
    old, new = before.boxes[row], after.boxes[its_row]
    outline, its_outline = before.outlines[row], after.outlines[its_row]
    shape = np.array(outline.box if outline and its_outline else old)
    cut = shape.max() > 1000 and near(new, shape.clip(0, 1000))
    if near(old, new):
        pass
    elif np.isnan(new).all():
        yield "hold boxes"
    elif cut:
        yield "outside a photo"
    elif its_outline:
        yield either(near(new, shape), "differs from its outline")
    else:
        yield either(near(new, old, 0.5) and near(new, new.round()), "fractions of a pixel")
    if outline and not its_outline:
        yield "hold outlines"
    elif (its_outline and not near(its_outline.box, new if cut else shape)) or (
        outline and not cut and not outline.same_as(its_outline, 0.011)
    ):
        yield "corrupt: outline"
    old, new = before.visibility[row], after.visibility[its_row]
    kept = new > Visibility.ABSENT
    if not near(before.landmarks[row, kept], after.landmarks[its_row, kept]):
        yield "corrupt: landmarks"
    if ((old == Visibility.VISIBLE) & (new == Visibility.HIDDEN)).any():
        yield "corrupt: visibility"
    if ((old > Visibility.ABSENT) & ~kept).any():
        yield "all of the landmarks"
    if ((old == Visibility.HIDDEN) & (new == Visibility.VISIBLE)).any():
        yield "a landmark is hidden"
    if before.model_labelled[row] != after.model_labelled[its_row]:
        yield either(before.model_labelled[row], "model-labelled")


def photo_changes(before, row, after, its_row):
    old, new = before.splits[row], after.splits[its_row]
    if old != new:
        excuses = {("", "train"): "no split", ("query", "test"): "the split “query”"}
        excuses |= {("", "val"): "needs a val", ("train", "val"): "needs a val"}
        yield excuses.get((old, new), "corrupt: split")
    old, new = before.items[row], after.items[its_row]
    if old != new:
        yield either(new in ("", old.replace(" ", "_")), "which item")
    for heading, values in before.columns.items():
        if values[row] != (new := after.columns.get(heading, [""] * len(after))[its_row]):
            yield either(not new, f"the column “{heading}”")


def explanations(before, after, format):
    """Yields the changes, counted by kind, for each way in which the annotations can be paired.

    Photos are told by their bytes, since some formats copy them.
    """

    def changes(row, its_row):
        left_out = format == "yolo" and after.is_bare[its_row] and (before.category(row) or before.box(row))
        labels = [LEFT_OUT] if left_out else label_changes(before, row, after, its_row)
        return [*labels, *photo_changes(before, row, after, its_row)]

    written = {path.read_bytes(): rows for path, rows in zip(after.photos, after.photo_rows, strict=True)}
    assert written.keys() == {path.read_bytes() for path in before.photos}
    choices = []
    for path, rows in zip(before.photos, before.photo_rows, strict=True):
        its_rows = written[path.read_bytes()]
        table = {pair: changes(*pair) for pair in product(rows, its_rows)}
        left_out = [LEFT_OUT] * (len(rows) - len(its_rows))
        pairings = (zip(chosen, its_rows, strict=True) for chosen in permutations(rows, len(its_rows)))
        choices.append({(*left_out, *sorted(chain(*map(table.get, pairs)))) for pairs in pairings})
    return (Counter(chain(*choice)) for choice in product(*choices))


def is_told_by(found, losses):
    """Returns whether each kind of change has a message with its count, and each message a change."""
    told = Counter()
    for loss in losses:
        if "an absent landmark and an unlabelled one" not in loss:
            words = next((words for words in found if re.search(words, loss)), loss)
            told[words] += int(re.findall(r"\((\d+) \w+\)", loss)[-1])
    return told == found


@pytest.mark.parametrize("format", offered_formats())
@SEEDED
@given(data=st.data())
def test_each_change_is_the_loss_that_a_message_names(photos, format, data):
    dataset = data.draw(outfits(photos))
    with tempfile.TemporaryDirectory() as folder:
        written = write_dataset(dataset, format, Path(folder))
        found = list(explanations(dataset, load_dataset(written.path), format))
    assert any(is_told_by(each, written.losses) for each in found), (found[:3], written.losses)


@pytest.mark.parametrize("field", ["categories", "boxes", "model_labelled"])
def test_a_message_excuses_no_other_change(photos, tmp_path, field):
    dataset = Dataset.unlabelled("Mine", LabelSchema(("Top", "Hat")), photos[:1])
    dataset.categories[0], dataset.boxes[0], dataset.items[0] = 0, (1, 2, 30.25, 40), "A1"
    written = write_dataset(dataset, "voc", tmp_path)
    again = load_dataset(written.path)
    assert is_told_by(next(explanations(dataset, again, "voc")), written.losses)
    getattr(again, field)[0] += 1
    assert not is_told_by(next(explanations(dataset, again, "voc")), written.losses)


@pytest.mark.parametrize("flags", [[[1, UNKNOWN], [UNKNOWN, 0]], [[0, UNKNOWN], [1, UNKNOWN]]])
def test_an_unknown_flag_never_becomes_a_no(photos, flags):
    schema = LabelSchema(groups=(AttributeGroup("attributes", ("kids", "lined"), exclusive=False),))
    dataset = Dataset.unlabelled("Mine", schema, photos[:2])
    dataset.attributes[:] = flags
    assert_survives(dataset, ["csv", "coco"])


def test_each_loss_is_named_with_its_photos(coco, tmp_path):
    dataset = replace(load_dataset(coco).take([0, 2, 3]), has_source_ids=False)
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
    (saved,) = (tmp_path / "out").glob("*.reading")
    saved.unlink()
    options = ReadOptions(photos=anno_fine / "img" if format == "coco" else None)
    assert by_photo(load_dataset(path, options)) == by_photo(dataset)


def test_photos_of_one_name_both_reach_their_class_folder(tmp_path):
    paths = make_photos(tmp_path, "old/a.jpg", "new/A.jpg")
    dataset = Dataset.unlabelled("Mine", LabelSchema(("../Tops",)), paths)
    dataset.categories[:] = 0
    written = write_dataset(dataset, "folders", tmp_path / "out")
    assert sorted(path.name for path in (tmp_path / "out" / "_._Tops").iterdir()) == ["A-2.jpg", "a.jpg"]
    assert "the category “../Tops”" in written.losses[0]
