"""Labels to start from, and the meaning of a typed one."""

from fashion_browser.curation.audit.report import Audit
from fashion_browser.curation.edits import annotation as keys
from fashion_browser.curation.edits.annotation import CATEGORY, Annotation, Change, Point
from fashion_browser.datasets.names import label_key, tidy
from fashion_browser.garments import AttributeGroup, Box, LabelSchema, Visibility
from fashion_browser.inference.analysis import Analysis, Tag
from fashion_browser.wording import label_text

_FREE_TAGS = "tags"

# By a change's key, best first. A yes-or-no attribute has one entry, and is left out unless it holds.
Predicted = dict[str, list[Tag]]


def predicted_labels(
    row: int, schema: LabelSchema, audit: Audit | None, analysis: Analysis | None
) -> Predicted:
    """Cross-validated where the audit has learned from the dataset, and otherwise the model's own."""
    predicted: Predicted = {}
    if audit and row < len(audit.dataset):
        tags = {keys.tag_key(group, name): [Tag(name, 1.0)] for group, name in audit.predicted_tags(row)}
        predicted = audit.predictions(row) | tags
    if predicted or analysis is None or not analysis.tagged:
        return predicted
    if analysis.categories:
        predicted[CATEGORY] = [
            Tag(own_spelling(tag.name, schema.categories), tag.score) for tag in analysis.categories
        ]
    known = {label_key(value): (group, value) for group in schema.groups for value in group.values}
    for attribute in analysis.tags:
        if found := known.get(label_key(attribute.name)):
            (key,) = keys.set_attribute(*found)
            predicted[key] = [Tag(found[1], attribute.score)]
    return predicted


def predicted_points(analysis: Analysis | None) -> dict[str, Point]:
    marks = analysis.landmarks if analysis and analysis.garment else ()
    return {
        mark.name: Point(round(mark.x), round(mark.y), Visibility.VISIBLE) for mark in marks if mark.visible
    }


def likely_box(points: dict[str, Point], width: float, height: float) -> Box:
    """Round the landmarks, or else in the middle of the photo."""
    xs, ys = [point.x for point in points.values()], [point.y for point in points.values()]
    box = Box(0, 0, width, height).padded(-0.15)
    if len(set(xs)) > 1 and len(set(ys)) > 1:
        box = Box(min(xs), min(ys), max(xs), max(ys)).padded(0.08).clipped(width, height)
    return Box(*map(round, box))


def starting_labels(labels: Annotation, predicted: Predicted, landmarks_from: Analysis | None) -> Change:
    """The predictions, for whatever the annotation lacks."""
    change: dict[str, object] = {}
    for key, tags in predicted.items():
        what, group, _name = keys.split_key(key)
        if not (labels.category if what == CATEGORY else labels.attributes.get(group)):
            change[key] = True if what == "tag" else tags[0].name
    if not labels.landmarks:
        change |= keys.set_landmarks(predicted_points(landmarks_from))
    return change


def choices(schema: LabelSchema, key: str) -> tuple[str, ...]:
    """The names that the category, or a one-of-N group, can take."""
    return {keys.choice_key(group.name): group.values for group in schema.groups}.get(key, schema.categories)


def attribute_completions(schema: LabelSchema) -> list[str]:
    pairs = zip(schema.attribute_groups, schema.attributes, strict=True)
    return [f"{label_text(group)}: {label_text(value)}" for group, value in pairs]


def typed_attribute(text: str, schema: LabelSchema) -> tuple[AttributeGroup, str]:
    """From "value" or "group: value". A new value without a group becomes a free tag."""
    group_name, _colon, value = text.partition(":")
    groups = {group.name: group for group in schema.groups}
    if tidy(value) and (group := groups.get(own_spelling(group_name, tuple(groups)))):
        return group, own_spelling(value, group.values)
    for group in schema.groups:
        if (name := own_spelling(text, group.values)) in group.values:
            return group, name
    free = [group for group in schema.groups if not group.exclusive and label_key(group.name) == _FREE_TAGS]
    return free[0] if free else AttributeGroup(_FREE_TAGS, (), exclusive=False), tidy(text)


def own_spelling(text: str, names: tuple[str, ...]) -> str:
    """A known name, however it was typed or is shown; or else the text, as a new one."""
    text, wanted = tidy(text), label_key(text)
    spelt = (name for name in names if wanted in (label_key(name), label_key(label_text(name))))
    return text if text in names else next(spelt, text)
