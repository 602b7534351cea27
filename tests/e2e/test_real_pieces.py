"""The default model finds pieces in real street photos, and searches by them."""

import csv
import shutil
from collections import defaultdict

import numpy as np

from fashion_browser.garments import Box
from fashion_browser.library.library import Library
from fashion_browser.library.query import Query
from tests.library.helpers import paths_of


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def test_an_outfits_pieces_are_found_where_they_were_outlined(shared_data, real_model, tmp_path):
    boxes = defaultdict(dict)
    for row in rows_of(shared_data / "outfits/pieces.csv"):
        if row["split"] == "val":
            boxes[row["photo"]][row["kind"]] = Box(*(float(row[edge]) for edge in Box._fields))
    wanted = found = right = 0
    with Library(tmp_path, real_model) as library:
        for photo, true in list(boxes.items())[:12]:
            pieces = library.analyze(shared_data / "outfits" / photo).pieces
            wanted, found = wanted + len(true), found + len(pieces)
            right += sum(piece.kind in true and piece.box.iou(true[piece.kind]) >= 0.5 for piece in pieces)
    assert 2 * right / (wanted + found) > 0.65


def test_a_piece_in_the_street_finds_its_product_better_than_the_whole_look(
    shared_data, real_model, tmp_path
):
    folder = shared_data / "street-to-shop"
    pairs = {row["product"]: row for row in rows_of(folder / "pairs.csv") if row["product"][0] in "01234567"}
    pairs = list(pairs.values())[:20]
    (shop := tmp_path / "shop").mkdir()
    for pair in pairs:
        shutil.copy(folder / "products" / pair["product"], shop)
    by_piece, by_look, of_its_kind = [], [], []
    with Library(tmp_path / "library", real_model) as library:
        library.index([shop])
        for pair in pairs:
            analysis = library.analyze(scene := folder / "scenes" / pair["scene"])
            pieces = library.search(Query(scene, analysis=analysis, piece=pair["kind"]), k=1)
            looks = library.search(Query(scene, analysis=analysis, whole_look=True), k=1)
            for firsts, results in ((by_piece, pieces), (by_look, looks)):
                firsts.append(paths_of(library, results.ids)[0].name == pair["product"])
            of_its_kind.append(bool(pieces.pieces[0]) and pieces.pieces[0].kind == pair["kind"])
    assert np.mean(by_piece) >= 0.5 and sum(by_piece) > sum(by_look)
    assert np.mean(of_its_kind) >= 0.8
