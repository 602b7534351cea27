"""Labels to start from, and the meaning of a typed one."""

from fashion_browser.curation.audit.report import Audit
from fashion_browser.curation.edits import annotation as keys
from fashion_browser.curation.edits.annotation import CATEGORY, Change, PhotoLabels
from fashion_browser.datasets.names import label_key, tidy
from fashion_browser.garments import AttributeGroup, LabelSchema, display_name
from fashion_browser.inference.analysis import Analysis, Tag

_FREE_TAGS = "tags"

# By a change's key, best first. A yes-or-no attribute has one entry, and is left out unless it holds.
Predicted = dict[str, list[Tag]]


def predicted_labels(
    row: int, schema: LabelSchema, audit: Audit | None, analysis: Analysis | None
) -> Predicted:
    """Cross-validated where the audit has learned from the dataset, and otherwise the model's own."""
    predicted = audit.predictions(row) if audit else {}
    if audit:
        predicted |= {
            keys.tag_key(group, name): [Tag(name, 1.0)] for group, name in audit.predicted_tags(row)
        }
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


def starting_labels(labels: PhotoLabels, predicted: Predicted, landmarks_from: Analysis | None) -> Change:
    """The predictions, for whatever the photo lacks."""
    change: dict[str, object] = {}
    for key, tags in predicted.items():
        kind, group, _ = keys.split_key(key)
        if not (labels.category if kind == CATEGORY else labels.attributes.get(group)):
            change[key] = True if kind == "tag" else tags[0].name
    if landmarks_from and not labels.landmarks:
        change |= keys.set_landmarks(keys.predicted_points(landmarks_from))
    return change


def attribute_completions(schema: LabelSchema) -> list[str]:
    pairs = zip(schema.attribute_groups, schema.attributes, strict=True)
    return [f"{display_name(group)}: {display_name(value)}" for group, value in pairs]


def typed_attribute(text: str, schema: LabelSchema) -> tuple[AttributeGroup, str]:
    """From "value" or "group: value". A new value without a group becomes a free tag."""
    group_name, _, value = text.partition(":")
    for group in schema.groups:
        if tidy(value) and label_key(group.name) == label_key(group_name):
            return group, own_spelling(value, group.values)
    for group in schema.groups:
        if (name := own_spelling(text, group.values)) in group.values:
            return group, name
    free = [group for group in schema.groups if not group.exclusive and label_key(group.name) == _FREE_TAGS]
    return free[0] if free else AttributeGroup(_FREE_TAGS, (), exclusive=False), tidy(text)


def own_spelling(text: str, names: tuple[str, ...]) -> str:
    """A known name, however it was typed; or else the text, as a new one."""
    text, wanted = tidy(text), label_key(text)
    return text if text in names else next((name for name in names if label_key(name) == wanted), text)
