"""Puts an audit's entries into words, each with the change that would mend it."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from fashion_browser.curation.audit.findings import CATEGORY_TARGET, FIELDS, Finding, Kind
from fashion_browser.curation.audit.landmark_check import beyond_box, landmark_names
from fashion_browser.curation.audit.photo_check import same_garment
from fashion_browser.curation.audit.report import Audit
from fashion_browser.curation.edits.annotation import (
    CATEGORY,
    EXCLUDED,
    PhotoLabels,
    Point,
    listed,
    set_box,
    set_landmarks,
    tag_key,
)
from fashion_browser.datasets.dataset import UNKNOWN
from fashion_browser.garments import LANDMARKS, MIRRORED_LANDMARKS, Box, display_name

_Make = Callable[..., Finding]
_EXCLUDE = {"suggested": "exclude", "remedy": "Exclude the photo", "change": {EXCLUDED: True}}


def explain(audit: Audit, entry: np.void) -> Finding:
    kind, row, target, suggested = (
        Kind(entry["kind"]),
        *map(int, entry[["row", "target", "suggested"]].item()),
    )
    field = "category" if (kind, target) == (Kind.CHOICE, CATEGORY_TARGET) else FIELDS[kind]
    make = partial(
        Finding, row, audit.dataset.paths[row], field, score=float(entry["score"]), topic=audit.topic(entry)
    )
    if kind in (Kind.CHOICE_CONFLICT, Kind.TAG_CONFLICT, Kind.LEAK):
        make = partial(make, copies=tuple(audit.dataset.paths[other] for other in audit.copies_of(row)))
    return _WORDING[kind](audit, row, target, suggested, make)


def explain_all(audit: Audit, entries: np.ndarray | None = None) -> Iterator[Finding]:
    return (explain(audit, entry) for entry in (audit.entries if entries is None else entries))


def _choice(audit: Audit, row: int, target: int, suggested: int, make: _Make) -> Finding:
    guessed, values = audit.guesses[target], audit.values(target)
    given, around = guessed.given[row], guessed.given[audit.neighbours_of(row)]
    around = around[around != UNKNOWN]
    best, votes = display_name(values[suggested]), int((around == suggested).sum())
    make = _with_choice(audit, row, target, suggested, make)
    if given == UNKNOWN:
        opening = f"no {_group_name(audit, target) or 'category'} is given"
    else:
        opening = _labelled(audit, target, given)
    if given == suggested:
        return make(reason=f"{opening}, which fits the photo", remedy="", change=None)
    if 2 * votes > len(around) > 1:
        return make(reason=f"{opening}; {_votes(votes, len(around))} {best}")
    return make(reason=f"{opening}; it looks like {best} ({min(guessed.chances[row, 0], 0.99):.0%})")


def _choice_conflict(audit: Audit, row: int, target: int, suggested: int, make: _Make) -> Finding:
    given, values = audit.guesses[target].given, audit.values(target)
    other = next(other for other in audit.copies_of(row) if given[other] == suggested)
    theirs = display_name(values[suggested])
    reason = f"{_labelled(audit, target, given[row])}; a copy of this photo is labelled {theirs}"
    if not same_garment(audit.dataset, audit.table.sizes, row, other):
        reason += ", with its box elsewhere"
    return _with_choice(audit, row, target, suggested, make)(reason=reason)


def _with_choice(audit: Audit, row: int, target: int, suggested: int, make: _Make) -> _Make:
    given, values = audit.guesses[target].given[row], audit.values(target)
    return partial(
        make,
        name=_group_name(audit, target) or CATEGORY,
        given=None if given == UNKNOWN else values[given],
        suggested=values[suggested],
        remedy=f"{'Label as' if given == UNKNOWN else 'Change to'} {display_name(values[suggested])}",
        change={audit.key(target): values[suggested]},
    )


def _tag(audit: Audit, row: int, column: int, holds: int, make: _Make, *, conflict: bool = False) -> Finding:
    dataset = audit.dataset
    name, present = dataset.schema.attributes[column], bool(dataset.attributes[row, column] == 1)
    shown, around = display_name(name), dataset.attributes[audit.neighbours_of(row), column]
    opening = f"{'tagged' if present else 'not tagged'} {shown}"
    group = dataset.schema.attribute_groups[column]
    make = partial(make, name=group, given=name if present else None, suggested=name if holds else None)
    if holds == present:
        return make(reason=f"{opening}, which fits the photo")
    votes = int((around == 1).sum())
    if conflict:
        evidence = "a copy of this photo has that tag"
    elif len(around) > 1 and (2 * votes > len(around)) == holds:
        evidence = f"{_votes(votes, len(around))} tagged so"
    else:
        evidence = f"it looks {'like' if holds else 'unlike'} the photos with that tag"
    change = {tag_key(group, name): bool(holds)}
    return make(
        reason=f"{opening}; {evidence}", remedy=f"{'Add' if holds else 'Remove'} {shown}", change=change
    )


def _displaced(audit: Audit, row: int, bits: int, at_fault: int, make: _Make) -> Finding:
    names, labelled, make = _with_landmarks(audit, row, bits, make)
    if not at_fault:
        return make(suggested=_places(labelled, names), reason="its landmarks fit the heatmaps")
    points = dict(zip(LANDMARKS, audit.points[row].tolist(), strict=True))
    moved = {
        name: Point(round(points[name][0]), round(points[name][1]), labelled[name].visibility)
        for name in names
    }
    outside = beyond_box(np.array([[labelled[name][:2] for name in names]]), audit.dataset.boxes[[row]]).all()
    one = len(names) == 1
    return make(
        suggested=_places(moved, names),
        reason=f"{_subject(names)} {'outside the box, and ' * bool(outside)}far from the heatmap",
        remedy=f"Move {'it' if one else 'them'} to the heatmap",
        change=set_landmarks(moved),
    )


def _swapped(audit: Audit, row: int, bits: int, _: int, make: _Make) -> Finding:
    names, labelled, make = _with_landmarks(audit, row, bits, make)
    crossed = {name: labelled[LANDMARKS[MIRRORED_LANDMARKS[LANDMARKS.index(name)]]] for name in names}
    parts = listed(name.removeprefix("left_") for name in names[::2])
    return make(
        suggested=_places(crossed, names),
        reason=f"left and right are swapped at the {parts}",
        remedy="Swap left and right",
        change=set_landmarks(crossed),
    )


def _outside(audit: Audit, row: int, bits: int, _: int, make: _Make) -> Finding:
    names, labelled, make = _with_landmarks(audit, row, bits, make)
    corners = np.array([*audit.dataset.boxes[row].reshape(2, 2), *(labelled[name][:2] for name in names)])
    box = Box(*corners.min(axis=0).tolist(), *corners.max(axis=0).tolist())
    return make(
        suggested={"box": list(box)},
        reason=f"{_subject(names)} outside the box",
        remedy="Widen the box",
        change=set_box(box),
    )


def _with_landmarks(
    audit: Audit, row: int, bits: int, make: _Make
) -> tuple[list[str], dict[str, Point], _Make]:
    names, labelled = landmark_names(bits), dict(PhotoLabels.of(audit.dataset, row).landmarks)
    return names, labelled, partial(make, name=", ".join(names), given=_places(labelled, names))


def _leak(audit: Audit, row: int, other: int, _: int, make: _Make) -> Finding:
    own, theirs = audit.dataset.splits[row], audit.dataset.splits[other]
    reason = f"it is in the {own} split, and a copy of it is in the {theirs} split"
    return make(name="split", given=own, reason=reason, **_EXCLUDE)


def _unreadable(audit: Audit, row: int, _: int, __: int, make: _Make) -> Finding:
    return make(name="photo", given=None, reason=audit.table.errors[row], **_EXCLUDE)


def _no_garment(audit: Audit, row: int, _: int, __: int, make: _Make) -> Finding:
    given = PhotoLabels.of(audit.dataset, row).category
    opening = f"labelled {display_name(given)}; " if given else ""
    return make(name="photo", given=given, reason=f"{opening}no garment was found in the photo", **_EXCLUDE)


def _unlabelled(audit: Audit, row: int, _: int, suggested: int, make: _Make) -> Finding:
    name = audit.model_schema.categories[suggested]
    return make(
        name=CATEGORY,
        given=None,
        suggested=name,
        reason=f"no category is given; the model takes it for {display_name(name)}",
        remedy=f"Label as {display_name(name)}",
        change={CATEGORY: name},
    )


def _group_name(audit: Audit, target: int) -> str:
    return "" if target == CATEGORY_TARGET else audit.dataset.schema.groups[target].name


def _labelled(audit: Audit, target: int, value: int) -> str:
    return display_name(f"{_group_name(audit, target)} labelled {audit.values(target)[value]}".lstrip())


def _votes(votes: int, neighbours: int) -> str:
    if votes == neighbours:
        return f"all {neighbours} of its neighbours are"
    return f"{votes or 'none'} of its {neighbours} neighbours {'is' if votes < 2 else 'are'}"


def _subject(names: list[str]) -> str:
    return (
        f"the {listed(names)} {'lies' if len(names) == 1 else 'lie'}"
        if len(names) < 4
        else f"{len(names)} landmarks lie"
    )


def _places(points: dict[str, Point], names: list[str]) -> dict[str, list[float]]:
    return {name: [round(points[name].x, 2), round(points[name].y, 2)] for name in names}


_WORDING: dict[Kind, Callable[[Audit, int, int, int, _Make], Finding]] = {
    Kind.CHOICE: _choice,
    Kind.TAG: _tag,
    Kind.DISPLACED: _displaced,
    Kind.SWAPPED: _swapped,
    Kind.OUTSIDE: _outside,
    Kind.CHOICE_CONFLICT: _choice_conflict,
    Kind.TAG_CONFLICT: partial(_tag, conflict=True),
    Kind.LEAK: _leak,
    Kind.UNREADABLE: _unreadable,
    Kind.NO_GARMENT: _no_garment,
    Kind.UNLABELLED: _unlabelled,
}
