"""Puts an audit's entries into words, each with the change that would mend it."""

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
    Point,
    is_about_photo,
    set_box,
    set_landmarks,
    tag_key,
)
from fashion_browser.datasets.dataset import UNKNOWN
from fashion_browser.garments import LANDMARKS, MIRRORED_LANDMARKS, Box
from fashion_browser.translation import _, ngettext
from fashion_browser.wording import comma_list, label_text, percent, plural


class Entry(NamedTuple):
    audit: Audit
    row: int
    target: int
    suggested: int
    make: Callable[..., Finding]  # With the fields that every fault fills alike.


def labelled(name: str) -> str:
    return _("labelled {name}").format(name=label_text(name))


def because(given: str, evidence: str) -> str:
    return _("{given}; {evidence}").format(given=given, evidence=evidence) if given else evidence


def unboxed(entry: Entry) -> Finding:
    piece = _piece(entry)
    name = piece.kind if entry.suggested == NONE else entry.audit.dataset.schema.categories[entry.suggested]
    return entry.make(
        name="missing",
        given=None,
        suggested={CATEGORY: name, **set_box(piece.box)},
        reason=_("a garment has no box; it looks like {name}").format(name=label_text(name)),
        remedy=_("Add a box: {name}").format(name=label_text(name)),
        change={CATEGORY: name, **set_box(piece.box)},
        adds=True,
        box=piece.box,
    )


def empty(entry: Entry) -> Finding:
    return _deleting(entry, "empty", _("no such garment was found in its box"))


def doubled(entry: Entry) -> Finding:
    dataset = entry.audit.dataset
    if dataset.categories[entry.row] == dataset.categories[entry.target] or not dataset.category(
        entry.target
    ):
        return _deleting(entry, "doubled", _("another box marks the same garment"))
    evidence = _("another box, labelled {name}, marks the same garment")
    return _deleting(entry, "doubled", evidence.format(name=label_text(dataset.category(entry.target))))


def loose(entry: Entry) -> Finding:
    dataset, box = entry.audit.dataset, _piece(entry).box
    return entry.make(
        name="loose",
        given=set_box(dataset.box(entry.row)),
        suggested=set_box(box),
        reason=_about(entry, _("its box is much larger than the garment")),
        remedy=_("Tighten the box"),
        change=set_box(box),
    )


def _piece(entry: Entry) -> FoundPiece:
    piece = entry.audit.pieces[entry.audit.dataset.photo_of[entry.row]][entry.target]
    return piece._replace(box=Box(*map(round, piece.box)))


def _deleting(entry: Entry, name: str, evidence: str) -> Finding:
    return entry.make(
        name=name,
        given=entry.audit.dataset.category(entry.row) or None,
        suggested="delete",
        reason=_about(entry, evidence),
        remedy=_("Delete the box"),
        change={DELETED: True},
    )


def _about(entry: Entry, evidence: str) -> str:
    given = entry.audit.dataset.category(entry.row)
    return because(given and labelled(given), evidence)


def choice(entry: Entry) -> Finding:
    audit, row, target, suggested = entry[:4]
    guessed, make = audit.guesses[target], _with_choice(entry)
    around = guessed.given[audit.neighbours_of(row)]
    around = around[around != UNKNOWN]
    best, votes = label_text(audit.values(target)[suggested]), int((around == suggested).sum())
    if guessed.given[row] == suggested:
        return make(reason=_fits(_given(entry)), remedy="", change=None)
    if votes == len(around) > 1:
        evidence = _("all {total} of its neighbours are {name}").format(total=votes, name=best)
    elif 2 * votes > len(around) > 1:
        evidence = _("{votes} of its {total} neighbours are {name}").format(
            votes=votes, total=len(around), name=best
        )
    else:
        chance = percent(min(guessed.chances[row, 0], 0.99))
        evidence = _("it looks like {name} ({chance})").format(name=best, chance=chance)
    return make(reason=because(_given(entry), evidence))


def choice_conflict(entry: Entry) -> Finding:
    audit, row, target, suggested = entry[:4]
    other = next(other for other in audit.copies_of(row) if audit.guesses[target].given[other] == suggested)
    if same_garment(audit.dataset, audit.table.sizes, row, other):
        evidence = _("a copy of this photo is labelled {name}")
    else:
        evidence = _("a copy of this photo is labelled {name}, with its box elsewhere")
    theirs = label_text(audit.values(target)[suggested])
    return _with_choice(entry)(reason=because(_given(entry), evidence.format(name=theirs)))


def tag(entry: Entry, *, conflict: bool = False) -> Finding:
    audit, row, column, holds, make = entry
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
        like, unlike = (
            _("it looks like the photos with that tag"),
            _("it looks unlike the photos with that tag"),
        )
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


def tag_swap(entry: Entry) -> Finding:
    schema = entry.audit.dataset.schema
    group, old, new = schema.attribute_groups[entry.target], *(schema.attributes[at] for at in entry[2:4])
    evidence = _("it looks more like {name}").format(name=label_text(new))
    return entry.make(
        name=group,
        given=old,
        suggested=new,
        reason=because(_("tagged {name}").format(name=label_text(old)), evidence),
        remedy=_("Change to {name}").format(name=label_text(new)),
        change={tag_key(group, old): False, tag_key(group, new): True},
    )


def unlabelled(entry: Entry) -> Finding:
    name = entry.audit.model_schema.categories[entry.suggested]
    evidence = _("the model takes it for {name}").format(name=label_text(name))
    return entry.make(
        name=CATEGORY,
        given=None,
        suggested=name,
        reason=because(_("no category is given"), evidence),
        remedy=_("Label as {name}").format(name=label_text(name)),
        change={CATEGORY: name},
    )


def _with_choice(entry: Entry) -> Callable[..., Finding]:
    audit, row, target, suggested, make = entry
    given, values = audit.guesses[target].given[row], audit.values(target)
    remedy = _("Label as {name}") if given == UNKNOWN else _("Change to {name}")
    return partial(
        make,
        name=_group(entry) or CATEGORY,
        given=None if given == UNKNOWN else values[given],
        suggested=values[suggested],
        remedy=remedy.format(name=label_text(values[suggested])),
        change={audit.key(target): values[suggested]},
    )


def _group(entry: Entry) -> str:
    return "" if entry.target == CATEGORY_TARGET else entry.audit.dataset.schema.groups[entry.target].name


def _given(entry: Entry) -> str:
    given, group = entry.audit.guesses[entry.target].given[entry.row], label_text(_group(entry))
    if given == UNKNOWN:
        return _("no {group} is given").format(group=group) if _group(entry) else _("no category is given")
    name = entry.audit.values(entry.target)[given]
    if _group(entry):
        return _("{group} labelled {name}").format(group=group, name=label_text(name))
    return labelled(name)


def _fits(given: str) -> str:
    return _("{given}, which fits the photo").format(given=given)


def displaced(entry: Entry) -> Finding:
    names, labelled, make = _with_landmarks(entry)
    if not entry.suggested:
        return make(suggested=_places(labelled, names), reason=_("its landmarks fit the heatmaps"))
    points = dict(zip(LANDMARKS, entry.audit.points[entry.row].round().tolist(), strict=True))
    moved = {
        name: Point(int(points[name][0]), int(points[name][1]), labelled[name].visibility) for name in names
    }
    boxes, count = entry.audit.dataset.boxes[[entry.row]], len(names)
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
        suggested=_places(moved, names),
        reason=reason.format(landmarks=_subject(names)),
        remedy=ngettext("Move it to the heatmap", "Move them to the heatmap", count),
        change=set_landmarks(moved),
    )


def swapped(entry: Entry) -> Finding:
    names, labelled, make = _with_landmarks(entry)
    crossed = {name: labelled[LANDMARKS[MIRRORED_LANDMARKS[LANDMARKS.index(name)]]] for name in names}
    parts = _listed([name.removeprefix("left_") for name in names[::2]])
    return make(
        suggested=_places(crossed, names),
        reason=_("left and right are swapped at the {parts}").format(parts=parts),
        remedy=_("Swap left and right"),
        change=set_landmarks(crossed),
    )


def outside(entry: Entry) -> Finding:
    names, labelled, make = _with_landmarks(entry)
    given = entry.audit.dataset.boxes[entry.row].reshape(2, 2)
    corners = np.array([*given, *(labelled[name][:2] for name in names)])
    box = Box(*corners.min(axis=0).tolist(), *corners.max(axis=0).tolist())
    reason = ngettext("{landmarks} lies outside the box", "{landmarks} lie outside the box", len(names))
    return make(
        suggested={"box": list(box)},
        reason=reason.format(landmarks=_subject(names)),
        remedy=_("Widen the box"),
        change=set_box(box),
    )


def _with_landmarks(entry: Entry) -> tuple[list[str], dict[str, Point], Callable[..., Finding]]:
    names = landmark_names(entry.target)
    labelled = dict(Annotation.of(entry.audit.dataset, entry.row).landmarks)
    return names, labelled, partial(entry.make, name=", ".join(names), given=_places(labelled, names))


def _subject(names: list[str]) -> str:
    if len(names) < 4:
        return _("the {names}").format(names=_listed(names))
    return _("{count} landmarks").format(count=len(names))


def _listed(names: list[str]) -> str:
    *others, last = map(label_text, names)
    return _("{names} and {last}").format(names=comma_list(others), last=last) if others else last


def _places(points: dict[str, Point], names: list[str]) -> dict[str, list[float]]:
    return {name: [round(points[name].x, 2), round(points[name].y, 2)] for name in names}


def leak(entry: Entry) -> Finding:
    own, theirs = (entry.audit.dataset.splits[row] for row in (entry.row, entry.target))
    reason = _("it is in the {own} split, and a copy of it is in the {other} split")
    return _excluding(entry, "split", own, reason.format(own=label_text(own), other=label_text(theirs)))


def unreadable(entry: Entry) -> Finding:
    return _excluding(entry, "photo", None, entry.audit.table.errors[entry.row])


def no_garment(entry: Entry) -> Finding:
    given = entry.audit.dataset.category(entry.row)
    reason = because(given and labelled(given), _("no garment was found in the photo"))
    return _excluding(entry, "photo", given or None, reason)


def _excluding(entry: Entry, name: str, given: str | None, reason: str) -> Finding:
    remedy = _("Exclude the photo")
    return entry.make(
        name=name, given=given, suggested="exclude", reason=reason, remedy=remedy, change={EXCLUDED: True}
    )


_WORDING: dict[Fault, Callable[[Entry], Finding]] = {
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
    return _WORDING[fault](Entry(audit, row, target, suggested, make))


def explain_all(audit: Audit, entries: np.ndarray | None = None) -> Iterator[Finding]:
    return (explain(audit, entry) for entry in (audit.entries if entries is None else entries))
