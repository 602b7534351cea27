"""Puts an audit's entries into words, each with the change that would fix it."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from fashion_browser.curation.annotation_features import FoundPiece
from fashion_browser.curation.audit.findings import (
    CATEGORY_TARGET,
    FIELDS,
    NONE,
    Fault,
    Finding,
    blank_chances,
)
from fashion_browser.curation.audit.landmark_check import beyond_box, landmark_names
from fashion_browser.curation.audit.photo_check import same_garment
from fashion_browser.curation.audit.report import Audit
from fashion_browser.curation.edits.changes import (
    CATEGORY,
    DELETED,
    EXCLUDED,
    Annotation,
    LabelledPoint,
    is_about_photo,
    set_box,
    set_landmarks,
    tag_key,
)
from fashion_browser.datasets.dataset import UNKNOWN
from fashion_browser.garments import LANDMARKS, MIRRORED_LANDMARKS, Box
from fashion_browser.translation import _, ngettext
from fashion_browser.wording import comma_list, label_text, percent, plural


class _Case(NamedTuple):
    """One entry of an audit, unpacked for the function that words its kind of fault."""

    audit: Audit
    row: int
    target: int
    suggested: int
    make: Callable[..., Finding]  # Already holds the fields that all faults share.


def labelled(name: str) -> str:
    return _("labelled {name}").format(name=label_text(name))


def because(given: str, evidence: str) -> str:
    return _("{given}; {evidence}").format(given=given, evidence=evidence) if given else evidence


def unboxed(case: _Case) -> Finding:
    piece = _piece(case)
    name = piece.kind if case.suggested == NONE else case.audit.dataset.schema.categories[case.suggested]
    return case.make(
        name="missing",
        given=None,
        suggested={CATEGORY: name, **set_box(piece.box)},
        reason=_("a garment has no box; it looks like {name}").format(name=label_text(name)),
        remedy=_("Add a box: {name}").format(name=label_text(name)),
        change={CATEGORY: name, **set_box(piece.box)},
        adds=True,
        box=piece.box,
    )


def empty(case: _Case) -> Finding:
    return _deleting(case, "empty", _("no such garment was found in its box"))


def doubled(case: _Case) -> Finding:
    dataset = case.audit.dataset
    if dataset.categories[case.row] == dataset.categories[case.target] or not dataset.category(case.target):
        return _deleting(case, "doubled", _("another box marks the same garment"))
    evidence = _("another box, labelled {name}, marks the same garment")
    return _deleting(case, "doubled", evidence.format(name=label_text(dataset.category(case.target))))


def loose(case: _Case) -> Finding:
    dataset, box = case.audit.dataset, _piece(case).box
    return case.make(
        name="loose",
        given=set_box(dataset.box(case.row)),
        suggested=set_box(box),
        reason=_reason(case, _("its box is much larger than the garment")),
        remedy=_("Tighten the box"),
        change=set_box(box),
    )


def _piece(case: _Case) -> FoundPiece:
    piece = case.audit.pieces[case.audit.dataset.photo_of[case.row]][case.target]
    return piece._replace(box=Box(*map(round, piece.box)))


def _deleting(case: _Case, name: str, evidence: str) -> Finding:
    return case.make(
        name=name,
        given=case.audit.dataset.category(case.row) or None,
        suggested="delete",
        reason=_reason(case, evidence),
        remedy=_("Delete the box"),
        change={DELETED: True},
    )


def _reason(case: _Case, evidence: str) -> str:
    given = case.audit.dataset.category(case.row)
    return because(given and labelled(given), evidence)


def choice(case: _Case) -> Finding:
    audit, row, target, suggested = case[:4]
    guessed, make = audit.guesses[target], _choice_finding(case)
    around = guessed.given[audit.neighbours_of(row)]
    around = around[around != UNKNOWN]
    best, votes = label_text(audit.values(target)[suggested]), int((around == suggested).sum())
    if guessed.given[row] == suggested:
        return make(reason=_fits(_describe_given(case)), remedy="", change=None)
    if votes == len(around) > 1:
        evidence = _("all {total} of its neighbours are {name}").format(total=votes, name=best)
    elif 2 * votes > len(around) > 1:
        evidence = _("{votes} of its {total} neighbours are {name}")
        evidence = evidence.format(votes=votes, total=len(around), name=best)
    else:
        chance = percent(min(guessed.chances[row, 0], 0.99))
        evidence = _("it looks like {name} ({chance})").format(name=best, chance=chance)
    return make(reason=because(_describe_given(case), evidence))


def choice_conflict(case: _Case) -> Finding:
    audit, row, target, suggested = case[:4]
    other = next(other for other in audit.copies_of(row) if audit.guesses[target].given[other] == suggested)
    if same_garment(audit.dataset, audit.table.sizes, row, other):
        evidence = _("a copy of this photo is labelled {name}")
    else:
        evidence = _("a copy of this photo is labelled {name}, with its box elsewhere")
    theirs = label_text(audit.values(target)[suggested])
    return _choice_finding(case)(reason=because(_describe_given(case), evidence.format(name=theirs)))


def tag(case: _Case, *, conflict: bool = False) -> Finding:
    audit, row, column, holds, make = case
    dataset = audit.dataset
    name, group = dataset.schema.attributes[column], dataset.schema.attribute_groups[column]
    shown, present = label_text(name), bool(dataset.attributes[row, column] == 1)
    given = (_("tagged {name}") if present else _("not tagged {name}")).format(name=shown)
    make = partial(make, name=group, given=name if present else None, suggested=name if holds else None)
    if holds == present:
        return make(reason=_fits(given))
    around = dataset.attributes[audit.neighbours_of(row), column]
    votes, total = int((around == 1).sum()), len(around)
    if conflict:
        evidence = _("a copy of this photo has that tag")
    elif total < 2 or (2 * votes > total) != holds:
        like = _("it looks like the photos with that tag")
        unlike = _("it looks unlike the photos with that tag")
        evidence = like if holds else unlike
    elif votes:
        evidence = plural(
            "{count} of its {total} neighbours is tagged so",
            "{count} of its {total} neighbours are tagged so",
            votes,
            total=total,
        )
    else:
        evidence = _("none of its {total} neighbours is tagged so").format(total=total)
    remedy = (_("Add {name}") if holds else _("Remove {name}")).format(name=shown)
    return make(reason=because(given, evidence), remedy=remedy, change={tag_key(group, name): bool(holds)})


def tag_swap(case: _Case) -> Finding:
    schema = case.audit.dataset.schema
    group = schema.attribute_groups[case.target]
    old, new = schema.attributes[case.target], schema.attributes[case.suggested]
    evidence = _("it looks more like {name}").format(name=label_text(new))
    return case.make(
        name=group,
        given=old,
        suggested=new,
        reason=because(_("tagged {name}").format(name=label_text(old)), evidence),
        remedy=_("Change to {name}").format(name=label_text(new)),
        change={tag_key(group, old): False, tag_key(group, new): True},
    )


def unlabelled(case: _Case) -> Finding:
    name = case.audit.model_schema.categories[case.suggested]
    evidence = _("the model takes it for {name}").format(name=label_text(name))
    return case.make(
        name=CATEGORY,
        given=None,
        suggested=name,
        reason=because(_("no category is given"), evidence),
        remedy=_("Label as {name}").format(name=label_text(name)),
        change={CATEGORY: name},
    )


def _choice_finding(case: _Case) -> Callable[..., Finding]:
    audit, row, target, suggested, make = case
    given, values = audit.guesses[target].given[row], audit.values(target)
    remedy = _("Label as {name}") if given == UNKNOWN else _("Change to {name}")
    return partial(
        make,
        name=_group(case) or CATEGORY,
        given=None if given == UNKNOWN else values[given],
        suggested=values[suggested],
        remedy=remedy.format(name=label_text(values[suggested])),
        change={audit.key(target): values[suggested]},
    )


def _group(case: _Case) -> str:
    return "" if case.target == CATEGORY_TARGET else case.audit.dataset.schema.groups[case.target].name


def _describe_given(case: _Case) -> str:
    given, group = case.audit.guesses[case.target].given[case.row], label_text(_group(case))
    if given == UNKNOWN:
        return _("no {group} is given").format(group=group) if _group(case) else _("no category is given")
    name = case.audit.values(case.target)[given]
    if _group(case):
        return _("{group} labelled {name}").format(group=group, name=label_text(name))
    return labelled(name)


def _fits(given: str) -> str:
    return _("{given}, which fits the photo").format(given=given)


def displaced(case: _Case) -> Finding:
    names, labelled, make = _landmark_finding(case)
    if not case.suggested:
        return make(suggested=_positions(labelled, names), reason=_("its landmarks fit the heatmaps"))
    points = dict(zip(LANDMARKS, case.audit.points[case.row].round().astype(int).tolist(), strict=True))
    moved = {name: labelled[name]._replace(x=points[name][0], y=points[name][1]) for name in names}
    boxes, count = case.audit.dataset.boxes[[case.row]], len(names)
    if beyond_box(np.array([[labelled[name][:2] for name in names]]), boxes).all():
        reason = ngettext(
            "{landmarks} lies outside the box, and far from the heatmap",
            "{landmarks} lie outside the box, and far from the heatmap",
            count,
        )
    else:
        reason = ngettext(
            "{landmarks} lies far from the heatmap", "{landmarks} lie far from the heatmap", count
        )
    return make(
        suggested=_positions(moved, names),
        reason=reason.format(landmarks=_subject(names)),
        remedy=ngettext("Move it to the heatmap", "Move them to the heatmap", count),
        change=set_landmarks(moved),
    )


def swapped(case: _Case) -> Finding:
    names, labelled, make = _landmark_finding(case)
    crossed = {name: labelled[LANDMARKS[MIRRORED_LANDMARKS[LANDMARKS.index(name)]]] for name in names}
    parts = _listed([name.removeprefix("left_") for name in names[::2]])
    return make(
        suggested=_positions(crossed, names),
        reason=_("left and right are swapped at the {parts}").format(parts=parts),
        remedy=_("Swap left and right"),
        change=set_landmarks(crossed),
    )


def outside(case: _Case) -> Finding:
    names, labelled, make = _landmark_finding(case)
    given = case.audit.dataset.boxes[case.row].reshape(2, 2)
    corners = np.array([*given, *(labelled[name][:2] for name in names)])
    box = Box(*corners.min(axis=0).tolist(), *corners.max(axis=0).tolist())
    reason = ngettext("{landmarks} lies outside the box", "{landmarks} lie outside the box", len(names))
    return make(
        suggested={"box": list(box)},
        reason=reason.format(landmarks=_subject(names)),
        remedy=_("Widen the box"),
        change=set_box(box),
    )


def _landmark_finding(case: _Case) -> tuple[list[str], dict[str, LabelledPoint], Callable[..., Finding]]:
    names = landmark_names(case.target)
    labelled = dict(Annotation.of(case.audit.dataset, case.row).landmarks)
    return names, labelled, partial(case.make, name=", ".join(names), given=_positions(labelled, names))


def _subject(names: list[str]) -> str:
    if len(names) < 4:
        return _("the {names}").format(names=_listed(names))
    return _("{count} landmarks").format(count=len(names))


def _listed(names: list[str]) -> str:
    *others, last = map(label_text, names)
    return _("{names} and {last}").format(names=comma_list(others), last=last) if others else last


def _positions(points: dict[str, LabelledPoint], names: list[str]) -> dict[str, list[float]]:
    return {name: [round(points[name].x, 2), round(points[name].y, 2)] for name in names}


def leak(case: _Case) -> Finding:
    split, other = (case.audit.dataset.splits[row] for row in (case.row, case.target))
    reason = _("it is in the {split} split, and a copy of it is in the {other} split")
    return _excluding(case, "split", split, reason.format(split=label_text(split), other=label_text(other)))


def unreadable(case: _Case) -> Finding:
    return _excluding(case, "photo", None, case.audit.table.errors[case.row])


def no_garment(case: _Case) -> Finding:
    reason = _reason(case, _("no garment was found in the photo"))
    return _excluding(case, "photo", case.audit.dataset.category(case.row) or None, reason)


def _excluding(case: _Case, name: str, given: str | None, reason: str) -> Finding:
    make = partial(case.make, name=name, given=given, suggested="exclude", reason=reason)
    return make(remedy=_("Exclude the photo"), change={EXCLUDED: True})


_WORDING: dict[Fault, Callable[[_Case], Finding]] = {
    Fault.CHOICE: choice,
    Fault.TAG: tag,
    Fault.TAG_SWAP: tag_swap,
    Fault.DISPLACED: displaced,
    Fault.SWAPPED: swapped,
    Fault.OUTSIDE: outside,
    Fault.CHOICE_CONFLICT: choice_conflict,
    Fault.TAG_CONFLICT: partial(tag, conflict=True),
    Fault.LEAK: leak,
    Fault.UNREADABLE: unreadable,
    Fault.NO_GARMENT: no_garment,
    Fault.UNLABELLED: unlabelled,
    Fault.UNBOXED: unboxed,
    Fault.EMPTY_BOX: empty,
    Fault.LOOSE_BOX: loose,
    Fault.DOUBLED_BOX: doubled,
}


def explain(audit: Audit, entry: np.void) -> Finding:
    """Returns an entry of the audit's ranking in words."""
    dataset, fault, topic = audit.dataset, Fault(entry["fault"]), audit.topic(entry)
    row, target, suggested = map(int, entry[["row", "target", "suggested"]].item())
    field = "category" if (fault, target) == (Fault.CHOICE, CATEGORY_TARGET) else FIELDS[fault]
    make = partial(Finding, row, dataset.paths[row], field, score=float(entry["score"]), topic=topic)
    if not is_about_photo(topic):
        make = partial(make, annotation=dataset.ids[row], box=dataset.box(row))
    if entry["blank"]:
        make = partial(make, chance=float(blank_chances(entry)))
    if fault in (Fault.CHOICE_CONFLICT, Fault.TAG_CONFLICT, Fault.LEAK):
        make = partial(make, copies=tuple(dataset.paths[other] for other in audit.copies_of(row)))
    return _WORDING[fault](_Case(audit, row, target, suggested, make))


def explain_all(audit: Audit, entries: np.ndarray | None = None) -> Iterator[Finding]:
    return (explain(audit, entry) for entry in (audit.entries if entries is None else entries))
