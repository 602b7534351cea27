import csv
import json

import pytest

from fashion_browser.datasets.load import guess_reading, load_dataset
from fashion_browser.datasets.options import ReadOptions
from fashion_browser.errors import DatasetError
from tests.datasets.helpers import annotations, make_photos, write_files

SIZE = {"original_width": 600, "original_height": 800}
BOX = {"x": 10, "y": 25, "width": 50, "height": 50}
DRESS = {"category": "Dress", "box": (6, 20, 36, 60)}


def result(key, name="label", **value):
    return {"id": key, "from_name": name, "value": value, **SIZE}


def task(name, *results, made="annotations"):
    return {"id": name, "data": {"image": f"/data/upload/3/0a1b2c3d-{name}.jpg"}, made: [{"result": results}]}


@pytest.fixture
def load(tmp_path):
    make_photos(tmp_path, "a.jpg", "b.jpg", "c.jpg")
    return lambda tasks: load_dataset(write_files(tmp_path, {"export.json": json.dumps(tasks)}))


def test_regions_with_their_choices_and_points(load):
    first = task(
        "a",
        result("r1", **BOX, rectanglelabels=["Dress"]),
        result("r1", "pattern", **BOX, choices=["floral"]),
        result("r2", points=[[50, 0], [100, 0], [100, 10]]),
        result("r2", points=[[50, 0], [100, 0], [100, 10]], labels=["Hat"]),
        result("p", x=20, y=70, width=1, keypointlabels=["left hem"]),
        result("w", "place", choices=["street"]),
    )
    first["annotations"].append({"was_cancelled": True, "result": []})
    turned = result("r", **BOX | {"x": 80}, rotation=90, rectanglelabels=["Bag"])
    dataset = load([first, task("b", turned, made="predictions"), task("c"), task("gone")])
    assert annotations(dataset) == {
        "a.jpg": [
            DRESS | {"has": ["floral"], "left_hem": (12, 56, "visible")},
            {"category": "Hat", "box": (30, 0, 60, 8), "outline": (30, 0, 60, 8)},
        ],
        "b.jpg": [{"category": "Bag", "box": (8, 20, 48, 50), "by a model": True}],
        "c.jpg": [],
    }
    assert (dataset.ids[:2], dataset.columns["place"][0], len(dataset.problems)) == (
        ["r1", "r2"],
        "street",
        1,
    )


def test_only_a_control_that_draws_is_offered_as_regions(load, tmp_path):
    load([task("a", result("r", **BOX, rectanglelabels=["Dress"]), result("w", "place", choices=["street"]))])
    columns = guess_reading(tmp_path, ReadOptions(roles={"label": "tags"})).columns
    label, place = sorted(columns, key=lambda column: column.heading)
    assert (label.choices[0], "regions" in place.choices, "x1" in place.choices) == ("regions", False, False)

    write_files(tmp_path, {"labels.csv": "path,kind\na.jpg,Dress\n"})
    with pytest.raises(DatasetError, match="can't be “regions”"):
        load_dataset(tmp_path / "labels.csv", ReadOptions(roles={"kind": "regions"}))


def test_a_cell_that_was_cut_short_is_no_category(tmp_path):
    make_photos(tmp_path, "a.jpg", "b.jpg")
    cell = json.dumps([BOX | SIZE | {"rectanglelabels": ["Dress"]}])
    with (tmp_path / "export.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("id", "image", "label"), (1, "a.jpg", cell), (2, "b.jpg", cell[:30])])
    dataset = load_dataset(tmp_path)
    assert annotations(dataset) == {"a.jpg": [DRESS], "b.jpg": []}
    assert [(problem.line, "cut short" in problem.cause) for problem in dataset.problems] == [(3, True)]


def test_a_brush(load):
    runs = "".join(f"100{count - 1:016b}{value:08b}" for count, value in ((2400, 0), (480, 255), (16320, 0)))
    bits = f"{60 * 80 * 4:032b}{7:05b}{'1111' * 4}{runs}"
    packed = list(int(bits.ljust(-len(bits) % 8 + len(bits), "0"), 2).to_bytes(-(-len(bits) // 8)))
    brush = result("r", rle=packed, brushlabels=["Belt"]) | {"original_width": 60, "original_height": 80}
    assert annotations(load([task("a", brush)]))["a.jpg"][0]["outline"] == (0, 10, 60, 12)


def test_choices_about_whole_photos(load):
    first = task("a", result("1", "choice", choices=["Dress"]), result("2", "trims", choices=["bow", "lace"]))
    second = task("b", result("1", "choice", taxonomy=[["Bottoms", "Skirt"]]))
    expected = {"a.jpg": [{"category": "Dress", "has": ["bow", "lace"]}], "b.jpg": [{"category": "Skirt"}]}
    assert annotations(load([first, second])) == expected


def test_json_min_and_csv(load, tmp_path):
    regions = [BOX | SIZE | {"rectanglelabels": ["Dress"]}] * 2
    fields = {"id": 1, "image": "/data/upload/1/a.jpg", "annotation_id": 4, "annotator": 1}
    assert annotations(load([fields | {"label": regions}])) == {"a.jpg": [DRESS] * 2}
    with (tmp_path / "export.csv").open("w", newline="") as file:
        rows = [
            ("a.jpg", json.dumps(regions), ""),
            ("b.jpg", "", '{"choices": ["lace", "a, b"]}'),
            ("c.jpg", "", "silk"),
        ]
        csv.writer(file).writerows([("image", "label", "choice"), *rows])
    expected = {"a.jpg": [DRESS] * 2, "b.jpg": [{"has": ["a, b", "lace"]}], "c.jpg": [{"has": ["silk"]}]}
    assert annotations(load_dataset(tmp_path / "export.csv")) == expected


def flat(attempt, data):
    """Returns a record of JSON-MIN: a single choice is only its string, and a lone answer is in no list."""
    fields = {}
    for each in attempt["result"]:
        choices = each["value"].get("choices", [])
        value = choices[0] if len(choices) == 1 else each["value"] | SIZE
        fields.setdefault(each["from_name"], []).append(value)
    for name, values in fields.items():
        if len(values) == 1 and (isinstance(values[0], str) or "choices" in values[0]):
            fields[name] = values[0]
    times = {"created_at": attempt["updated_at"], "updated_at": attempt["updated_at"], "lead_time": 2.5}
    return data | fields | {"annotator": 1, "annotation_id": attempt["id"]} | times


def exported(folder, kind, tasks):
    """`tasks` have their data, and their results each time that they were labelled, the oldest first."""
    make_photos(folder, "a.jpg", "b.jpg", "c.jpg")
    full = [
        {
            "id": number,
            "data": data,
            "annotations": [
                {"id": 10 * number + at, "updated_at": f"2024-0{at}-01T00:00:00Z", "result": results}
                for at, results in enumerate(attempts, 1)
            ],
        }
        for number, (data, *attempts) in enumerate(tasks, 1)
    ]
    records = [flat(each, t["data"] | {"id": t["id"]}) for t in full for each in t["annotations"][::-1]]
    if kind == "sorted":
        return write_files(folder, {"result.json": json.dumps(records, sort_keys=True)})
    if not kind.endswith("csv"):
        return write_files(folder, {"result.json": json.dumps(full if kind == "json" else records)})
    with (folder / "result.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, sorted({name for record in records for name in record}))
        tidied = {name: name.replace("_", " ").title() for name in writer.fieldnames if "_" in name}
        writer.writerow({name: name for name in writer.fieldnames} | (tidied if kind == "tidied csv" else {}))
        for record in records:
            writer.writerow(
                {n: json.dumps(v) if isinstance(v, list | dict) else v for n, v in record.items()}
            )
    return folder


EXPORTS = pytest.mark.parametrize("kind", ["json", "json_min", "sorted", "csv", "tidied csv"])
HAT = {"x": 50, "y": 0, "width": 50, "height": 10}


@EXPORTS
def test_the_latest_choices_are_labels_and_the_data_is_not(tmp_path, kind):
    def chose(garment, pattern):
        return [result("1", "what", choices=[garment]), result("2", "pattern", choices=[pattern])]

    tasks = [
        ({"image": "a.jpg", "sku": "S1"}, chose("skirt", "solid"), chose("coat", "floral")),
        ({"image": "b.jpg", "sku": "S2"}, chose("dress", "solid")),
    ]
    dataset = load_dataset(exported(tmp_path, kind, tasks))
    assert annotations(dataset) == {
        "a.jpg": [{"category": "coat", "has": ["floral"]}],
        "b.jpg": [{"category": "dress", "has": ["solid"]}],
    }
    assert dataset.columns == {"sku": ["S1", "S2"]}
    options = ReadOptions(roles={"SKU": "item", "pattern": "other"})
    assert annotations(load_dataset(tmp_path, options))["a.jpg"] == [{"category": "coat", "item": "S1"}]
    guessed = {column.heading: column.role for column in guess_reading(tmp_path).columns}
    assert guessed == {"sku": "other", "what": "category", "pattern": "attribute"}


@EXPORTS
def test_a_region_is_one_annotation_whatever_controls_describe_it(tmp_path, kind):
    def region(key, box, label, *patterns):
        controls = [result(key, "box", **box), result(key, **box, labels=[label])]
        return [*controls, result(key, "pattern", **box, choices=list(patterns))]

    both = [*region("r", BOX, "Dress", "floral"), *region("s", HAT, "Hat", "solid")]
    tasks = [
        (
            {"image": "a.jpg"},
            region("q", HAT, "Bag", "solid"),
            [*both, result("w", "place", choices=["street"])],
        ),
        ({"image": "b.jpg"}, region("r", BOX, "Dress", "floral", "striped")),
        ({"image": "c.jpg"}, [*region("r", BOX, "Dress", "solid"), result("w", "place", choices=["studio"])]),
    ]
    dataset = load_dataset(exported(tmp_path, kind, tasks))
    assert annotations(dataset) == {
        "a.jpg": [DRESS | {"has": ["floral"]}, {"category": "Hat", "box": (30, 0, 60, 8), "has": ["solid"]}],
        "b.jpg": [DRESS | {"has": ["floral", "striped"]}],
        "c.jpg": [DRESS | {"has": ["solid"]}],
    }
    assert (dataset.columns, dataset.problems) == ({"place": ["street", "street", "", "studio"]}, ())


@pytest.mark.parametrize("kind", ["json_min", "csv"])
def test_a_choice_that_could_be_any_regions_is_reported(tmp_path, kind):
    boxes = [result("r", **BOX, rectanglelabels=["Dress"]), result("s", **HAT, rectanglelabels=["Hat"])]
    tasks = [
        ({"image": "a.jpg"}, [*boxes, result("s", "trims", **HAT, choices=["bow"])]),
        ({"image": "b.jpg"}, [*boxes, result("s", "trims", **HAT, choices=["bow", "lace"])]),
    ]
    dataset = load_dataset(exported(tmp_path, kind, tasks))
    assert [each.get("has") for rows in annotations(dataset).values() for each in rows] == [None] * 3 + [
        ["bow", "lace"]
    ]
    assert "export the full JSON" in dataset.problems[0].cause
