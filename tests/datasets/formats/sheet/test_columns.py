import csv
import json

import openpyxl
import pytest

from fashion_browser.datasets.dataset import load_snapshot, save_snapshot
from fashion_browser.datasets.export import write_dataset
from fashion_browser.datasets.load import guess_reading, load_dataset
from fashion_browser.datasets.options import ReadOptions
from fashion_browser.datasets.splits import fill_splits, leaks
from fashion_browser.errors import DatasetError
from tests.datasets.helpers import by_photo, export, make_photos, problems_of, with_category, write_files

COUNT = 24
IDS = [f"0{311000 + 13 * (row // 2)}00{row % 2 + 1}" for row in range(COUNT)]
PROSE = [f"Soft piece {row} with a ribbed neck, dropped shoulders and long sleeves." for row in range(COUNT)]


def cycle(*values, run=1):
    return [values[row // run % len(values)] for row in range(COUNT)]


def numbered(text):
    return [text.format(row) for row in range(COUNT)]


# By heading, the role that it should get and its cells.
SHEETS = {
    "codes beside names": {
        "article_id": ("photo", IDS),
        "product_code": ("item", [id[1:7] for id in IDS]),
        "prod_name": ("description", numbered("Luna {}")),
        "product_type_no": ("other", cycle("253", "265", "272", run=2)),
        "product_type_name": ("category", cycle("Vest top", "Dress", "Trousers", run=2)),
        "product_group_name": ("other", cycle("Garment Upper body", "Garment Full body", run=2)),
        "graphical_appearance_name": ("attribute", cycle("Solid", "Stripe")),
        "colour_group_code": ("other", cycle("BK", "WH", "DB")),
        "colour_group_name": ("attribute", cycle("Black", "White", "Dark Blue")),
        "index_group_no": ("other", cycle("1")),
        "garment_group_name": ("other", cycle("Jersey")),
        "detail_desc": ("description", PROSE),
    },
    "three levels of category": {
        "id": ("photo", [id.lstrip("0") for id in IDS]),
        "gender": ("attribute", cycle("Men", "Women")),
        "masterCategory": ("attribute", cycle("Apparel", "Apparel", "Footwear")),
        "articleType": ("category", cycle("Tshirts", "Jeans", "Casual Shoes")),
        "baseColour": ("attribute", cycle("Navy Blue", "Grey")),
        "year": ("other", cycle("2011", "2012")),
        "productDisplayName": ("description", numbered("Turtle Men Check {}")),
    },
    "a category that is a department": {
        "ref": ("photo", [f"{id}.0" for id in IDS]),
        "Category": ("attribute", cycle("Women", "Men")),
        "Line": ("category", cycle("Dresses", "Skirts", "Coats")),
        "Sleeve type": ("attribute", cycle("short", "long")),
        "usage": ("split", cycle("Training", "Training", "Test")),
    },
    "numbered classes": {
        "": ("other", numbered("{}")),
        "image_id": ("photo", IDS),
        "label": ("other", cycle("0", "1", "2")),
        "label_name": ("category", cycle("Kurta", "Lehenga", "Dupatta")),
    },
    "German": {
        "Artikelnummer": ("photo", IDS),
        "Modell": ("item", [id[:7] for id in IDS]),
        "Bezeichnung": ("description", numbered("Luna {}")),
        "Warengruppe": ("category", cycle("Kleider", "Hosen", "Jacken")),
        "Farbe": ("attribute", cycle("rot", "blau")),
        "SKU": ("other", numbered("X{}")),
        "Größen": ("other", cycle("36, 38, 40, 42")),
        "Preis": ("other", cycle("19,99", "29,99")),
        "Langtext": ("description", numbered("Weich, leicht, luftig, warm, mit {} Knöpfen vorn.")),
    },
    "French": {
        "Référence": ("photo", IDS),
        "Rayon": ("category", cycle("Robes", "Jupes", "Manteaux")),
        "Coloris": ("attribute", cycle("écru", "marine")),
        "Intitulé": ("description", numbered("Robe longue Luna {}")),
    },
    "Italian": {
        "Codice": ("photo", IDS),
        "Tipologia": ("category", cycle("Abito", "Gonna", "Giacca")),
        "closure type": ("attribute", cycle("zip", "bottoni")),
    },
    "Chinese": {
        "货号": ("photo", IDS),
        "品名": ("description", numbered("春季新款{}号")),
        "大类": ("category", cycle("连衣裙", "衬衫", "牛仔裤")),
        "颜色": ("attribute", cycle("红色", "黑色")),
        "卖点": ("description", cycle("面料柔软，版型宽松，适合日常穿着。", "高腰设计，显瘦百搭。")),
    },
    "Russian": {
        "Артикул": ("photo", IDS),
        "Категория": ("category", cycle("Платье", "Юбка")),
        "Цвет": ("attribute", cycle("красный", "синий", "белый")),
        "Описание": ("description", cycle("Лёгкое", "Тёплое")),
    },
    "addresses that name no file": {
        "image": ("other", numbered("https://shop.invalid/i/f{}e")),
        "sku": ("photo", IDS),
        "product": ("category", cycle("Dress", "Skirt")),
        "tags": ("description", PROSE),
        "keywords": ("tags", cycle("long sleeve, v neck, red", "linen")),
        "notes": ("other", cycle("The photo is blurred and should be taken again.", "")),
    },
}


def save(path, columns, delimiter=","):
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    if path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        book.active.append(["Prices", "in", "euros", "and", "with", "tax", "for", "this", "season"])
        sheet = book.create_sheet("Range")
        for row in rows:
            sheet.append(row)
        book.save(path)
    elif path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(dict(zip(columns, row, strict=True))) + "\n" for row in rows[1:]))
    else:
        with path.open("w", encoding="utf_8", newline="") as file:
            csv.writer(file, delimiter=delimiter).writerows(rows)
    return path


def cells_of(name):
    return {heading: cells for heading, (_role, cells) in SHEETS[name].items()}


@pytest.fixture
def shop(tmp_path):
    make_photos(tmp_path / "shop", *(f"images/{id[:3]}/{id}.jpg" for id in IDS))
    return tmp_path / "shop"


@pytest.fixture
def catalogue(shop):
    save(shop / "articles.csv", cells_of("codes beside names"))
    return shop


@pytest.mark.parametrize("name", SHEETS)
@pytest.mark.parametrize("file", ["a.csv", "semicolons.csv", "a.xlsx", "a.jsonl"])
def test_columns_are_told_by_their_values(shop, name, file):
    save(shop / file, cells_of(name), ";" if "semi" in file else ",")
    roles = {heading or "Column 1": role for heading, (role, _cells) in SHEETS[name].items()}
    assert {column.heading: column.role for column in guess_reading(shop).columns} == roles
    dataset = load_dataset(shop)
    assert [path.stem for path in dataset.paths] == IDS
    assert not any("boxes" in note for note in dataset.notes)


def test_the_sheet_with_labels_is_read_and_the_others_are_named(catalogue):
    others = {
        "transactions_train.csv": f"date,article_id,price\n2019-01-01,{IDS[0]},5\n",
        "sample_submission.csv": f"image,label\n{IDS[0]},Dress\n",
        "customers.csv": "customer_id,age\naa1,30\n",
        "old.xls": "",
    }
    dataset = load_dataset(write_files(catalogue, others))
    assert (dataset.source.name, len(dataset)) == ("articles.csv", COUNT)
    assert all(name in " ".join(dataset.notes) for name in others)


def test_colourways_stay_on_one_side_of_a_split(catalogue):
    dataset = fill_splits(load_dataset(catalogue))
    assert dataset.splits[::2] == dataset.splits[1::2] and len(set(dataset.splits)) == 3
    assert leaks(dataset, "product_code") == []


def test_a_row_number_is_not_taken_for_the_photos_name(tmp_path):
    make_photos(tmp_path, *(f"{number}.jpg" for number in range(5)))
    write_files(tmp_path, {"a.csv": "row,shot,label\n0,3,Tee\n1,2,Skirt\n2,0,Coat\n3,9,Hat\n"})
    assert [path.stem for path in load_dataset(tmp_path).paths] == ["3", "2", "0"]


def test_a_sheet_of_which_few_photos_were_copied(shop):
    ids = [f"09{number:08}" for number in range(150)] + IDS
    save(shop / "a.csv", {"article": ids, "type": ["Dress"] * len(ids)})
    assert len(load_dataset(shop)) == COUNT


@pytest.mark.parametrize(
    ("written", "file"),
    [
        ("shoot/robe%20%C3%A9t%C3%A9.jpg", "robe été.jpg"),
        ("%E8%A3%99", "裙.jpg"),
        ("shoot%2Fred+dress.jpg", "red dress.jpg"),
        ("red dress.jpg", "red%20dress.jpg"),
        ("100%25.jpg", "100%25.jpg"),
    ],
)
def test_names_with_percent_signs(tmp_path, written, file):
    make_photos(tmp_path / "shoot", file, "100%.jpg")
    write_files(tmp_path, {"a.csv": f"shot,label\n{written},Tee\n"})
    assert [path.name for path in load_dataset(tmp_path / "a.csv").paths] == [file]


@pytest.mark.parametrize("pattern", ["{}_{}.jpg", "{}/{}.jpg", "shoot/{}-{}.jpg"])
def test_a_products_code_names_all_of_its_photos(tmp_path, pattern):
    codes = {"AB-100": "Dress", "AB-1001": "Skirt"}
    views = [(code, view) for code in codes for view in ("back", "front")]
    photos = make_photos(tmp_path / "set", *(pattern.format(*view) for view in views))
    text = "sku,type\nAB-100,Dress\nAB-1001,Skirt\nAB-7,Coat\n"
    dataset = load_dataset(write_files(tmp_path / "set", {"range.csv": text}))
    assert (dataset.paths, problems_of(dataset)) == (photos, [("range.csv", 4)])
    assert list(zip(dataset.items, map(dataset.category, range(4)), strict=True)) == [
        (code, codes[code]) for code, _view in views
    ]
    written = load_dataset(export(with_category(dataset, 0, "Gown"), tmp_path).path)
    assert list(map(written.category, range(4))) == ["Gown", "Dress", "Skirt", "Skirt"]


def test_the_photos_folders_give_the_splits_that_a_sheet_lacks(tmp_path):
    make_photos(tmp_path, "images/train2017/1.jpg", "images/val2017/2.jpg", "images/val2017/3.jpg")
    write_files(tmp_path, {"csv/a.csv": "id,label,split\n1,Tee,\n2,Tee,\n3,Tee,test\n"})
    assert load_dataset(tmp_path).splits == ["train", "val", "test"]


def test_an_id_names_the_photo_and_not_its_mask(tmp_path):
    make_photos(tmp_path, "photos/0001.jpg", "masks/0001.png")
    write_files(tmp_path, {"a.csv": "id,label\n1,Tee\n"})
    assert load_dataset(tmp_path).paths == [tmp_path / "photos" / "0001.jpg"]


def test_a_chosen_column_picks_its_sheet_in_a_folder(catalogue):
    save(catalogue / "mine.csv", {"ref": IDS, "verdict": cycle("keep", "drop")})
    dataset = load_dataset(catalogue, ReadOptions(roles={"Verdict": "category", "gone": "item"}))
    assert dataset.schema.categories == ("drop", "keep")
    assert any("no column “gone”" in note for note in dataset.notes)


def test_a_sheet_of_ids_with_no_header_says_so(shop):
    write_files(shop, {"a.csv": "".join(f"{id},Dress\n" for id in IDS)})
    with pytest.raises(DatasetError, match="no header row"):
        load_dataset(shop / "a.csv")


@pytest.mark.parametrize("format", ["csv", "xlsx", "jsonl", "coco"])
def test_descriptions_are_whole_texts_that_follow_their_rows(catalogue, tmp_path, format):
    dataset = load_dataset(catalogue).take([3, 1])
    expected = [f"Luna 3\n{PROSE[3]}", f"Luna 1\n{PROSE[1]}"]
    save_snapshot(dataset, tmp_path / "snapshot.npz")
    written = write_dataset(dataset, format, tmp_path / "out", afresh=True)
    for each in (dataset, load_snapshot(tmp_path / "snapshot.npz"), load_dataset(written.path)):
        assert each.descriptions == expected
        assert not any("neck" in name for name in each.schema.attributes)


def test_a_shops_variants_share_its_description_without_the_markup(tmp_path):
    make_photos(tmp_path, "a.jpg", "b.jpg")
    text = "Handle,Title,Body (HTML),Image Src\nw,Wrap,<p>Silk &amp; <b>lace</b></p><p>Lined</p>,a.jpg\n"
    text += "w,,,b.jpg\n"
    assert (
        load_dataset(write_files(tmp_path, {"a.csv": text})).descriptions == ["Wrap\nSilk & lace\nLined"] * 2
    )


@pytest.fixture
def one_hot(tmp_path):
    def load(last_row):
        make_photos(tmp_path / "set", "train/a.jpg", "train/b.jpg", "test/c.jpg")
        header = "filename, dress, shirt\n"
        files = {"test": "c.jpg, 1, 0\n", "train": f"a.jpg, 1, 0\nb.jpg, {last_row}\n"}
        return load_dataset(
            write_files(
                tmp_path / "set", {f"{split}/_classes.csv": header + rows for split, rows in files.items()}
            )
        )

    return load


def test_one_tick_a_row_is_a_category_and_can_be_edited(one_hot, tmp_path):
    dataset = one_hot("0, 1")
    assert [dataset.category(row) for row in range(3)] == ["dress", "dress", "shirt"]
    edited = with_category(with_category(dataset, 0, "shirt"), 1, "coat")
    written = export(edited, tmp_path)
    assert (by_photo(load_dataset(written.path)), written.losses) == (by_photo(edited), ())
    assert "a.jpg,0,0,1" in (written.path / "train" / "_classes.csv").read_text()


def test_two_ticks_in_any_file_make_them_flags(one_hot):
    schema = one_hot("1, 1").schema
    assert (schema.categories, schema.attributes) == ((), ("dress", "shirt"))


@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("region_shape_attributes", ['{"name":"rect","x":1,"y":2,"width":30,"height":40}'] * 2),
        ("PredictionString", ["dress 1 2 30 40", "hat 5 6 7 8"]),
        ("x_center", ["10", "20"]),
        ("objects", ["[[1, 2, 30, 40], [5, 6, 7, 8]]", "[]"]),
    ],
)
def test_boxes_that_are_not_read_are_named(shop, heading, cells):
    dataset = load_dataset(save(shop / "a.csv", {"image": IDS[:3], heading: [*cells, cells[0]]}))
    assert [f"“{heading}” seems to hold boxes" in note for note in dataset.notes] == [True]


def test_a_box_column_that_cant_be_corners_is_a_corner_and_a_size(shop, tmp_path):
    dataset = load_dataset(
        save(shop / "a.csv", {"image": IDS[:2], "bbox": ["[1, 2, 30, 40]", "[30, 40, 9, 9]"]})
    )
    assert dataset.boxes.tolist() == [[1, 2, 31, 42], [30, 40, 39, 49]]
    dataset.boxes[0] = 5, 5, 10, 20
    assert "5, 5, 5, 15" in export(dataset, tmp_path).path.read_text()


def test_json_lines_keep_their_types_and_other_lines_through_an_edit(tmp_path):
    make_photos(tmp_path / "set", "a.jpg", "b.jpg")
    lines = [
        '{"file_name": "a.jpg", "label": "Tee", "tags": ["red, dark"], "attributes": {"lined": true}}',
        '{"file_name": "cut off',
        "",
        '{"label":"Skirt",  "file_name":"b.jpg", "tags":["linen"], "attributes":{"lined":false}}',
    ]
    dataset = load_dataset(write_files(tmp_path / "set", {"metadata.jsonl": "\n".join(lines)}))
    assert by_photo(dataset) == {
        "a.jpg": {"category": "Tee", "has": ["lined", "red, dark"]},
        "b.jpg": {"category": "Skirt", "has": ["linen"]},
    }
    assert problems_of(dataset) == [("metadata.jsonl", 2)]
    edited = with_category(dataset, 0, "Top")
    edited.attributes[0] = edited.attributes[1]
    first, *rest = export(edited, tmp_path).path.read_text().splitlines()
    changes = {"label": "Top", "tags": ["linen"], "attributes": {"lined": False}}
    assert (json.loads(first), rest) == (json.loads(lines[0]) | changes, lines[1:])


def test_the_real_catalogue(shared_data):
    if not (shared_data / "catalogue").is_dir():
        pytest.skip("The catalogue isn't unpacked.")
    dataset = load_dataset(shared_data / "catalogue")
    wanted = {"article_id": "photo", "product_type_name": "category", "product_code": "item"}
    wanted |= dict.fromkeys(["graphical_appearance_name", "colour_group_name"], "attribute")
    assert dataset.options.roles.items() >= (wanted | {"detail_desc": "description"}).items()
    assert (len(dataset), dataset.problems) == (10_210, ())
