import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from fashion_browser import vocabulary
from fashion_browser.demo.designs import choose_design
from fashion_browser.demo.outfits import choose_accessory, choose_outfit, draw_accessory, draw_outfit
from fashion_browser.demo.scenes import draw_flat
from fashion_browser.demo.sketch import SEGMENTS
from fashion_browser.errors import ModelError
from fashion_browser.garments import ACCESSORIES, CLOTHES, FOUND_KINDS, LANDMARKS, TYPE_LANDMARKS, Box
from fashion_browser.imaging.decode import Photo
from fashion_browser.inference.card import read_card, write_card
from fashion_browser.inference.features import PieceFeatures
from fashion_browser.inference.model import Model


def photo_of(image):
    return Photo(image.convert("RGB"), *image.size)


def outfit(number):
    rng = np.random.default_rng([7, number])
    picture = draw_outfit(choose_outfit(rng), rng, 400)
    places = {
        kind: np.argwhere(picture.segments == SEGMENTS.index(kind))[:, ::-1]
        for kind in SEGMENTS
        if kind in FOUND_KINDS
    }
    return picture.image, {kind: Box(*at.min(0), *at.max(0)) for kind, at in places.items() if len(at)}


@pytest.mark.parametrize("folder", [".", "commercial"])
def test_both_shipped_models_find_an_outfits_pieces(real_model, folder):
    model, wanted, found, right = Model(real_model.folder / folder), 0, 0, 0
    for image, boxes in map(outfit, range(5)):
        pieces = model.analyze(photo_of(image)).pieces
        wanted, found = wanted + len(boxes), found + len(pieces)
        right += sum(piece.kind in boxes and piece.box.iou(boxes[piece.kind]) >= 0.5 for piece in pieces)
    assert right >= 0.75 * max(wanted, found)


def test_each_piece_has_the_tags_and_landmarks_of_its_kind(real_model):
    analysis = real_model.analyze(photo_of(outfit(0)[0]))
    assert {"shoes"} < {piece.kind for piece in analysis.pieces}
    for piece, fields in zip(analysis.pieces, analysis.to_json()["pieces"], strict=True):
        assert (fields["kind"], bool(fields["colours"])) == (piece.kind, True)
        if piece.kind in ACCESSORIES:
            assert vocabulary.labels()[fields["categories"][0]["name"]].kind == piece.kind
            assert fields["landmarks"] == []
            continue
        shown = [mark for mark in piece.analysis.landmarks if mark.visible]
        assert {LANDMARKS.index(mark.name) for mark in shown} <= set(TYPE_LANDMARKS[CLOTHES[piece.kind]])
        garment_type = real_model.schema.garment_types[fields["categories"][0]["name"]]
        assert (garment_type == "lower") == (CLOTHES[piece.kind] == "lower")


def test_a_doubtful_piece_shows_only_its_surest_tags(real_model):
    features = real_model.extract(photo := photo_of(outfit(0)[0]))

    def tags(score):
        pieces = tuple(replace(piece, score=score) for piece in features.pieces)
        return (
            real_model.analyze_features(replace(features, pieces=pieces), photo.width, photo.height)
            .pieces[0]
            .analysis.shown_attributes
        )

    assert {tag.name for tag in tags(0.55)} < {tag.name for tag in tags(1)}
    assert all(tag.score <= 0.551 for tag in tags(0.55))


def test_two_people_have_a_pair_of_shoes_each(real_model):
    both = Image.fromarray(np.hstack([np.asarray(outfit(n)[0].convert("RGB"))[:, 40:-40] for n in (1, 2)]))
    shoes = [piece.box for piece in real_model.analyze(photo_of(both)).pieces if piece.kind == "shoes"]
    assert sorted(box.x2 < both.width / 2 for box in shoes) == [False, True]


def test_a_flat_or_a_shop_photo_has_one_piece(real_model):
    rng = np.random.default_rng(7)
    pictures = {kind: draw_accessory(choose_accessory(rng, kind), rng, 320) for kind in ACCESSORIES}
    for kind, category in {"top": "Tee", "trousers": "Jeans", "dress": "Dress"}.items():
        pictures[kind] = draw_flat(choose_design(rng, [category]), rng, 320)
    for kind, picture in pictures.items():
        assert [piece.kind for piece in real_model.analyze(photo_of(picture.image)).pieces] == [kind]


def test_a_photo_with_nothing_to_wear_has_no_pieces_but_a_best_guess(real_model):
    blank = photo_of(Image.linear_gradient("L"))
    assert real_model.analyze(blank).pieces == ()
    guess = real_model.extract_piece(blank, "bag")
    assert guess.kind == "bag"
    assert np.isfinite(guess.features.vector).all()


def test_pieces_in_a_region_have_the_whole_photos_coordinates(real_model):
    image, boxes = outfit(1)
    wide = Image.new("RGB", (1200, 400), image.convert("RGB").getpixel((0, 0)))
    wide.paste(image, (800, 0))
    pieces = real_model.analyze(photo_of(wide), Box(820, 20, 1080, 380)).pieces
    x1, y1, x2, y2 = boxes[pieces[0].kind]
    assert pieces[0].box.iou(Box(x1 + 800, y1, x2 + 800, y2)) > 0.5


def test_a_small_box_gives_the_accessory_that_it_is_round_and_a_box_on_nothing_gives_none(real_model):
    image, boxes = outfit(0)
    (piece,) = real_model.analyze(photo_of(image), boxes["shoes"]).pieces
    assert (piece.kind, piece.box) == ("shoes", pytest.approx(boxes["shoes"], abs=0.1))
    assert real_model.analyze(photo_of(image), Box(2, 2, 30, 30)).pieces == ()


def test_a_piece_is_stored_whole(real_model):
    for piece in real_model.extract(photo_of(outfit(0)[0])).pieces:
        again = PieceFeatures.restore(piece.features.vector, piece.details())
        assert (again.kind, again.box, again.crop) == (
            piece.kind,
            *map(pytest.approx, (piece.box, piece.crop)),
        )
        assert np.array_equal(again.mask, piece.mask)
        assert np.array_equal(again.features.heatmaps, piece.features.heatmaps)


def test_only_a_model_under_deepfashions_terms_gets_the_head_that_learned_from_it(real_model, tmp_path):
    free = shutil.copytree(real_model.folder, tmp_path / "free", ignore=shutil.ignore_patterns("siglip"))
    write_card(free, read_card(free).model_copy(update={"terms": []}))
    commercial = Model(real_model.folder / "commercial")
    assert Model(free).piece_finder.head is commercial.piece_finder.head
    assert real_model.piece_finder.head.checksum != commercial.piece_finder.head.checksum


def test_a_model_with_its_own_backbone_says_that_it_finds_no_pieces(tiny_model):
    photo = photo_of(outfit(0)[0])
    assert tiny_model.analyze(photo).pieces == ()
    with pytest.raises(ModelError, match="finds no pieces"):
        tiny_model.extract_piece(photo, "top")
