from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from fashion_browser.curation.annotation_features import FoundPiece, match_boxes
from fashion_browser.curation.audit.reasons import explain_all
from fashion_browser.curation.audit.run import audit_dataset
from fashion_browser.curation.edits.session import ReviewSession
from fashion_browser.curation.review.open_photo import OpenPhoto
from fashion_browser.curation.review.queue import BOXES, ReviewQueue
from fashion_browser.datasets.dataset import Crowd, clear_labels
from fashion_browser.garments import Box, LabelSchema

PHOTOS = 40
SHIRT, JEANS, BELT = Box(80, 60, 220, 200), Box(95, 195, 205, 380), Box(100, 185, 200, 205)
PIECES = {"top": SHIRT, "trousers": JEANS, "hat": Box(120, 5, 180, 40)}


@pytest.fixture
def outfits(clusters, tiny_model):
    """Row p is photo p's shirt, 40 + p its jeans, 80 + p its belt. The model finds hats, and no belts."""
    dataset, table = clusters((PHOTOS,) * 3, LabelSchema(("Shirt", "Jeans", "Belt")))
    paths = [Path(f"/photos/{row % PHOTOS}.jpg") for row in range(len(dataset))]
    dataset = replace(dataset, paths=paths, ids=[str(row // PHOTOS + 1) for row in range(len(dataset))])
    dataset.boxes[:] = np.repeat([SHIRT, JEANS, BELT], PHOTOS, axis=0)
    looks = table.vectors[[0, PHOTOS, 0], tiny_model.card.layout.pooled]

    def audit(copies=()):
        pieces = {}
        for photo, rows in enumerate(dataset.photo_rows):
            marked = match_boxes(
                {row: box for row in rows.tolist() if (box := dataset.box(row))}, [*PIECES.values()]
            )
            pieces[photo] = [
                FoundPiece(kind, 0.97, box, marked.get(at), looks[at])
                for at, (kind, box) in enumerate(PIECES.items())
            ]
        return audit_dataset(dataset, tiny_model, table, copies, pieces=pieces)

    return dataset, table, audit


def suspects(audit, field="box"):
    return [found for found in explain_all(audit, audit.suspects) if found.field == field]


def test_what_the_dataset_never_boxes_and_what_the_model_never_finds_are_no_faults(outfits):
    assert len(outfits[2]().suspects) == 0


def test_a_missing_an_empty_a_loose_and_a_doubled_box(outfits):
    dataset, table, audit = outfits
    clear_labels(dataset, np.array([PHOTOS + 1]))
    dataset.boxes[2] = SHIRT.padded(0.3)
    dataset.categories[[83, 84]], dataset.boxes[[83, 84]] = 0, [SHIRT.padded(0.02), (230, 250, 295, 390)]
    table.vectors[83], table.vectors[84] = table.vectors[3], table.vectors[84, ::-1].copy()
    result = audit()
    found = {each.name: each for each in suspects(result)}
    assert {name: each.row for name, each in found.items()} == {
        "missing": 1,
        "loose": 2,
        "doubled": 83,
        "empty": 84,
    }
    assert found["missing"].adds and found["missing"].change == {"category": "Jeans", "box": list(JEANS)}
    assert found["loose"].change == {"box": list(SHIRT)}
    assert found["doubled"].change == found["empty"].change == {"deleted": True}
    assert (found["empty"].to_json()["annotation"], found["empty"].to_json()["box"]) == (
        "3",
        [230, 250, 295, 390],
    )
    assert suspects(result, "category") == []
    assert ReviewQueue(result).blanks.counts()[BOXES] == 1


def test_a_box_on_part_of_its_garment_is_enlarged_and_not_doubled(outfits):
    dataset, _, audit = outfits
    dataset.boxes[PHOTOS + 1] = (95, 195, 205, 245)
    result = audit()
    (found,) = explain_all(result, result.suspects)
    assert (found.row, found.name, found.change) == (PHOTOS + 1, "small", {"box": list(JEANS)})


@pytest.mark.parametrize("drawn", [(95, 20, 260, 380), (95, 195, 140, 380)], ids=["with a strap", "one leg"])
def test_a_way_of_drawing_that_a_class_shares_is_no_fault(outfits, drawn):
    dataset, _, audit = outfits
    dataset.boxes[PHOTOS : 2 * PHOTOS] = drawn
    assert len(audit().suspects) == 0


def test_a_box_has_one_fix_whatever_else_is_wrong_with_it(outfits):
    dataset, _, audit = outfits
    dataset.boxes[2], dataset.categories[[2, 2 * PHOTOS + 3]] = SHIRT.padded(0.3), 1
    result = audit()
    found = sorted(explain_all(result, result.suspects), key=lambda each: each.row)
    assert [each.row for each in found] == [2, 2 * PHOTOS + 3] and found[1].change == {"category": "Belt"}
    assert found[0].change in ({"category": "Shirt"}, {"box": list(SHIRT)})


def test_a_garment_in_a_crowd_needs_no_box(outfits):
    dataset, _, audit = outfits
    clear_labels(dataset, np.array([PHOTOS + 1]))
    dataset.crowds[dataset.paths[1]] = (Crowd("Jeans", JEANS.padded(0.2), None),)
    assert suspects(audit()) == []


def test_copies_are_compared_box_by_box_and_leak_once(outfits):
    dataset, _, audit = outfits
    dataset.splits[:] = ["test" if row % PHOTOS == 1 else "train" for row in range(len(dataset))]
    dataset.categories[PHOTOS] = 0
    result = audit([np.concatenate(dataset.photo_rows[:2])])
    assert [(each.row, each.suggested) for each in suspects(result, "duplicate")] == [(PHOTOS, "Jeans")]
    assert [each.row for each in suspects(result, "leak")] == [0]


def test_a_bare_photos_pieces_are_proposals_that_stay_marked_until_confirmed(outfits, library):
    dataset, _, audit = outfits
    clear_labels(dataset, np.concatenate(dataset.photo_rows[5:7]))
    queue, session = ReviewQueue(audit()), ReviewSession(dataset, library)
    assert (len(queue.suspects()), queue.blanks.counts()[BOXES]) == (0, 4)

    photo = OpenPhoto(session, 5, queue.first_finding(5, whole_photo=True), queue)
    queue.refresh(session, photo.accept().rows)
    assert [(each.category, each.box, each.model_labelled) for each in photo.annotations.values()] == [
        ("Shirt", SHIRT, True),
        ("Jeans", JEANS, True),
    ]
    assert (photo.offer, queue.blanks.counts()[BOXES], session.decisions) == (None, 2, [])
    photo.change({"category": "Belt"})
    assert session.edits.corrected().model_labelled.sum() == 1
    photo.confirm()
    assert not session.edits.corrected().model_labelled.any()


def opened(source, audit, library, row):
    queue = ReviewQueue(audit)
    finding = queue.first_finding(row, whole_photo=True)
    return OpenPhoto(ReviewSession(source, library), finding.row, finding, queue)


@pytest.mark.parametrize(
    ("change", "added"),
    [
        ({"category": "Chinos"}, ("Chinos", JEANS, False)),
        ({"box": [90, 190, 210, 390]}, ("Jeans", (90, 190, 210, 390), True)),
    ],
)
def test_editing_a_missing_box_adds_it_and_leaves_the_others(outfits, library, change, added):
    dataset, _table, audit = outfits
    clear_labels(dataset, np.array([PHOTOS + 1]))
    photo = opened(dataset, audit(), library, 1)
    assert (photo.labels.category, photo.labels.box) == ("Jeans", JEANS)
    assert photo.queue.first_finding(1, whole_photo=False) is None
    photo.change(change)
    shown = [(labels.category, labels.box, labels.model_labelled) for labels in photo.boxes.values()]
    assert shown == [("Shirt", SHIRT, False), ("Belt", BELT, False), added]
    assert photo.offer is None


def test_any_proposal_can_be_selected_and_labelled(outfits, library):
    dataset, _table, audit = outfits
    clear_labels(dataset, np.array([1, PHOTOS + 1, 2 * PHOTOS + 1]))
    photo = opened(dataset, audit(), library, 1)
    photo.select_next(1)
    box = photo.labels.box
    photo.queue.refresh(photo.session, photo.change({"category": "Other"}).rows)
    assert [(labels.category, labels.box) for labels in photo.annotations.values()] == [("Other", box)]
    assert {box, *(proposal.box for proposal in photo.proposals)} == {SHIRT, JEANS}


def test_a_suspect_is_answered_only_while_its_box_is_selected(outfits, library):
    dataset, _table, audit = outfits
    dataset.boxes[2] = SHIRT.padded(0.3)
    photo = opened(dataset, audit(), library, 2)
    photo.select_next(1)
    assert (photo.accept(), photo.keep(), photo.heading) == (None, None, "2.jpg")
    photo.select_next(-1)
    assert photo.accept().changes == {2: {"box": list(SHIRT)}}


def test_suggestions_accepted_in_bulk_are_marked(outfits, library):
    dataset, _table, audit = outfits
    dataset.categories[[PHOTOS + 1, PHOTOS + 2]] = 2
    photo = opened(dataset, audit(), library, 1)
    marked = {"category": "Jeans", "model_labelled": True}
    assert photo.alike == {PHOTOS + 1: marked, PHOTOS + 2: marked}
