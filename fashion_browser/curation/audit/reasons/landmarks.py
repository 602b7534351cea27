"""Why landmarks are suspect."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fashion_browser.curation.audit.findings import Finding
from fashion_browser.curation.audit.landmark_check import beyond_box, landmark_names
from fashion_browser.curation.audit.reasons.entry import Entry
from fashion_browser.curation.edits.annotation import Annotation, Point, set_box, set_landmarks
from fashion_browser.garments import LANDMARKS, MIRRORED_LANDMARKS, Box
from fashion_browser.translation import _, ngettext
from fashion_browser.wording import comma_list, label_text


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
