"""Puts an audit's entries into words, each with the change that would fix it."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from fashion_browser.curation.audit import findings
from fashion_browser.curation.audit.findings import NONE, Audit, Fault, Finding
from fashion_browser.curation.audit.landmark_check import beyond_box, landmark_names
from fashion_browser.curation.audit.photo_check import same_garment
from fashion_browser.curation.edits import changes
from fashion_browser.curation.edits.changes import CATEGORY, Change, LabelledPoint, set_box, tag_key
from fashion_browser.datasets.dataset import UNKNOWN
from fashion_browser.garments import LANDMARKS, MIRRORED_LANDMARKS, Box
from fashion_browser.translation import _, ngettext
from fashion_browser.wording import class_text, comma_list, plural


def explain(audit: Audit, entry: np.void) -> Finding:
    """Returns an entry of the audit's ranking in words."""
    return getattr(_Wording(audit, entry), Fault(entry["fault"]).name.lower())()


def explain_all(audit: Audit, entries: np.ndarray | None = None) -> Iterator[Finding]:
    return (explain(audit, entry) for entry in (audit.entries if entries is None else entries))


class _Wording:
    """Words one entry. Each kind of fault has a method of its name."""

    def __init__(self, audit: Audit, entry: np.void) -> None:
        self._audit, self._dataset, self._entry = audit, audit.dataset, entry
        self._row, self._target, self._suggested = map(int, entry[["row", "target", "suggested"]].item())
        self._category = audit.dataset.category(self._row) or None

    def choice(self) -> Finding:
        guesses, name = self._audit.choices[self._target], self._suggested_text
        if guesses.given[self._row] == self._suggested:
            return self._choice_finding(None)
        around = guesses.given[self._audit.neighbours_of(self._row)]
        votes, total = int((around == self._suggested).sum()), int((around != UNKNOWN).sum())
        if votes == total > 1:
            evidence = _("all {total} of its neighbours are {name}")
        elif 2 * votes > total > 1:
            evidence = _("{votes} of its {total} neighbours are {name}")
        else:
            evidence = _("it looks like {name} ({chance})")
        chance = findings.chance_text(guesses.chances[self._row, 0])
        return self._choice_finding(evidence.format(name=name, votes=votes, total=total, chance=chance))

    def choice_conflict(self) -> Finding:
        audit, given = self._audit, self._audit.choices[self._target].given
        other = next(other for other in audit.copies_of(self._row) if given[other] == self._suggested)
        if same_garment(self._dataset, audit.table.sizes, self._row, other):
            evidence = _("a copy of this photo is labelled {name}")
        else:
            evidence = _("a copy of this photo is labelled {name}, with its box elsewhere")
        return self._choice_finding(evidence.format(name=self._suggested_text))

    def unlabelled(self) -> Finding:
        name = self._audit.model_schema.categories[self._suggested]
        evidence = _("the model takes it for {name}", name=class_text(name))
        reason, change = _because(_("no category is given"), evidence), {CATEGORY: name}
        return self._finding(CATEGORY, None, name, reason, change)

    def predicted(self) -> Finding:
        schema = self._audit.model_schema
        group, name = schema.attribute_groups[self._target], schema.attributes[self._target]
        subject, evidence = _("no {group} is given"), _("the model takes it for {name}")
        reason = _because(subject.format(group=class_text(group)), evidence.format(name=class_text(name)))
        return self._finding(group, None, name, reason, self._audit.predicted_change(self._target))

    def tag(self) -> Finding:
        around = self._dataset.attributes[self._audit.neighbours_of(self._row), self._target]
        votes, total = int((around == 1).sum()), len(around)
        if total < 2 or (2 * votes > total) != self._suggested:
            like = _("it looks like the photos with that tag")
            return self._tag_finding(
                like if self._suggested else _("it looks unlike the photos with that tag")
            )
        if not votes:
            return self._tag_finding(_("none of its {total} neighbours is tagged so", total=total))
        evidence = plural(
            "{count} of its {total} neighbours is tagged so",
            "{count} of its {total} neighbours are tagged so",
            votes,
            total=total,
        )
        return self._tag_finding(evidence)

    def tag_conflict(self) -> Finding:
        return self._tag_finding(_("a copy of this photo has that tag"))

    def tag_swap(self) -> Finding:
        schema = self._dataset.schema
        group = schema.attribute_groups[self._target]
        old, new = schema.attributes[self._target], schema.attributes[self._suggested]
        evidence = _("it looks more like {name}", name=class_text(new))
        reason = _because(_("tagged {name}", name=class_text(old)), evidence)
        return self._finding(group, old, new, reason, {tag_key(group, old): False, tag_key(group, new): True})

    def unboxed(self) -> Finding:
        found_as, box = self._audit.piece(self._entry).name, self._piece_box
        name = found_as if self._suggested == NONE else self._dataset.schema.categories[self._suggested]
        change = {CATEGORY: name, **set_box(box)}
        remedy = _("Add a box: {name}", name=class_text(name))
        reason = _("a garment has no box; it looks like {name}", name=class_text(name))
        return self._finding("missing", None, change, reason, change, remedy, adds=True, box=box)

    def empty_box(self) -> Finding:
        return self._deletion("empty", _("no such garment was found in its box"))

    def doubled_box(self) -> Finding:
        if (other := self._dataset.category(self._target)) in ("", self._category):
            return self._deletion("doubled", _("another box marks the same garment"))
        evidence = _("another box, labelled {name}, marks the same garment", name=class_text(other))
        return self._deletion("doubled", evidence)

    def loose_box(self) -> Finding:
        given, change = set_box(self._dataset.box(self._row)), set_box(self._piece_box)
        reason = self._labelled(_("its box is much larger than the garment"))
        return self._finding("loose", given, change, reason, change, _("Tighten the box"))

    def small_box(self) -> Finding:
        box = Box(*self._dataset.boxes[self._row].tolist())
        change = set_box(box.union(self._piece_box))
        reason = self._labelled(_("its box covers only part of the garment"))
        return self._finding("small", set_box(box), change, reason, change, _("Enlarge the box"))

    def displaced(self) -> Finding:
        given = self._landmarks
        if not self._suggested:
            return self._landmark_finding(_positions(given), _("its landmarks fit the heatmaps"))
        points = dict(zip(LANDMARKS, self._audit.points[self._row].round().astype(int).tolist(), strict=True))
        moved = {name: point._replace(x=points[name][0], y=points[name][1]) for name, point in given.items()}
        if beyond_box(np.array([list(_positions(given).values())]), self._dataset.boxes[[self._row]]).all():
            reason = ngettext(
                "{landmarks} lies outside the box, and far from the heatmap",
                "{landmarks} lie outside the box, and far from the heatmap",
                len(given),
            )
        else:
            reason = ngettext(
                "{landmarks} lies far from the heatmap", "{landmarks} lie far from the heatmap", len(given)
            )
        remedy = ngettext("Move it to the heatmap", "Move them to the heatmap", len(given))
        reason = reason.format(landmarks=_subject(list(given)))
        return self._landmark_finding(_positions(moved), reason, changes.set_landmarks(moved), remedy)

    def swapped(self) -> Finding:
        given = self._landmarks
        crossed = {name: given[LANDMARKS[MIRRORED_LANDMARKS[LANDMARKS.index(name)]]] for name in given}
        parts = _listed([name.removeprefix("left_") for name in list(given)[::2]])
        reason, remedy = _("left and right are swapped at the {parts}"), _("Swap left and right")
        change = changes.set_landmarks(crossed)
        return self._landmark_finding(_positions(crossed), reason.format(parts=parts), change, remedy)

    def outside(self) -> Finding:
        given = self._landmarks
        corners = np.array([*self._dataset.boxes[self._row].reshape(2, 2), *_positions(given).values()])
        box = Box(*corners.min(axis=0).tolist(), *corners.max(axis=0).tolist())
        reason = ngettext("{landmarks} lies outside the box", "{landmarks} lie outside the box", len(given))
        reason = reason.format(landmarks=_subject(list(given)))
        return self._landmark_finding({"box": list(box)}, reason, set_box(box), _("Widen the box"))

    def leak(self) -> Finding:
        split, other = (self._dataset.splits[row] for row in (self._row, self._target))
        reason = _("it is in the {split} split, and a copy of it is in the {other} split")
        reason = reason.format(split=class_text(split), other=class_text(other))
        return self._exclusion("split", split, reason)

    def unreadable(self) -> Finding:
        return self._exclusion("photo", None, self._audit.table.errors[self._row])

    def no_garment(self) -> Finding:
        reason = self._labelled(_("no garment was found in the photo"))
        return self._exclusion("photo", self._category, reason)

    @property
    def _suggested_text(self) -> str:
        return class_text(self._audit.choices[self._target].names[self._suggested])

    @property
    def _piece_box(self) -> Box:
        return Box(*map(round, self._audit.piece(self._entry).box))

    @property
    def _landmarks(self) -> dict[str, LabelledPoint]:
        """The landmarks concerned, as they are labelled."""
        labelled = changes.Annotation.of(self._dataset, self._row).landmarks
        return {name: labelled[name] for name in landmark_names(self._target)}

    def _labelled(self, evidence: str) -> str:
        name = self._category
        return _because(_("labelled {name}", name=class_text(name)), evidence) if name else evidence

    def _choice_finding(self, evidence: str | None) -> Finding:
        """Words a category or a one-of-N group. With no evidence against it, the label fits."""
        guesses = self._audit.choices[self._target]
        group, code = guesses.group, guesses.given[self._row]
        if code == UNKNOWN:
            given, remedy = None, _("Label as {name}")
            subject = _("no {group} is given") if group else _("no category is given")
        else:
            given, remedy = guesses.names[code], _("Change to {name}")
            subject = _("{group} labelled {name}") if group else _("labelled {name}")
        subject = subject.format(group=class_text(group), name=class_text(given or ""))
        labels = group or CATEGORY, given, guesses.names[self._suggested]
        if evidence is None:
            return self._finding(*labels, _fits(subject))
        change, remedy = {guesses.key: labels[2]}, remedy.format(name=self._suggested_text)
        return self._finding(*labels, _because(subject, evidence), change, remedy)

    def _tag_finding(self, evidence: str) -> Finding:
        schema, holds = self._dataset.schema, bool(self._suggested)
        name, group = schema.attributes[self._target], schema.attribute_groups[self._target]
        present = bool(self._dataset.attributes[self._row, self._target] == 1)
        subject = (_("tagged {name}") if present else _("not tagged {name}")).format(name=class_text(name))
        labels = group, name if present else None, name if holds else None
        if holds == present:
            return self._finding(*labels, _fits(subject))
        return self._finding(*labels, _because(subject, evidence), {tag_key(group, name): holds})

    def _deletion(self, name: str, evidence: str) -> Finding:
        reason = self._labelled(evidence)
        return self._finding(name, self._category, "delete", reason, {changes.DELETED: True})

    def _exclusion(self, name: str, given: str | None, reason: str) -> Finding:
        return self._finding(name, given, "exclude", reason, {changes.EXCLUDED: True})

    def _landmark_finding(
        self, suggested: Any, reason: str, change: Change | None = None, remedy: str = ""
    ) -> Finding:
        given = self._landmarks
        return self._finding(", ".join(given), _positions(given), suggested, reason, change, remedy)

    def _finding(
        self,
        name: str,
        given: Any,
        suggested: Any,
        reason: str,
        change: Change | None = None,
        remedy: str = "",
        **more: Any,
    ) -> Finding:
        """Adds what all faults share. The remedy is by default the change's own title."""
        dataset, entry, row = self._dataset, self._entry, self._row
        field, topic = findings.field_of(entry), self._audit.topic(entry)
        if not changes.is_about_photo(topic):
            more |= {"annotation": dataset.ids[row], "box": dataset.box(row)}
        if entry["blank"]:
            more["chance"] = float(findings.blank_chances(entry))
        if field in ("duplicate", "leak"):
            more["copies"] = tuple(dataset.paths[other] for other in self._audit.copies_of(row))
        if change and not remedy:
            remedy = changes.describe_change(change)
        about = row, dataset.paths[row], field, name, given, suggested, float(entry["score"]), reason, topic
        return Finding(*about, remedy, change or {}, **more)


def _because(given: str, evidence: str) -> str:
    return _("{given}; {evidence}", given=given, evidence=evidence)


def _fits(given: str) -> str:
    return _("{given}, which fits the photo", given=given)


def _subject(names: list[str]) -> str:
    if len(names) < 4:
        return _("the {names}", names=_listed(names))
    return _("{count} landmarks", count=len(names))


def _listed(names: list[str]) -> str:
    *others, last = map(class_text, names)
    return _("{names} and {last}", names=comma_list(others), last=last) if others else last


def _positions(points: Mapping[str, LabelledPoint]) -> dict[str, list[float]]:
    return {name: [round(point.x, 2), round(point.y, 2)] for name, point in points.items()}
