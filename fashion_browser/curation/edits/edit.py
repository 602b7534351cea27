"""One step of a review, which can be undone."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from fashion_browser.curation.edits import annotation as keys
from fashion_browser.curation.edits.annotation import Change, split_key, topic_of
from fashion_browser.translation import _
from fashion_browser.wording import label_text, plural

Topic = tuple[int, str]  # A row, and what about it is in question.


@dataclass(frozen=True, eq=False)
class Edit:
    """Whatever is about a whole photo is on the photo's first row."""

    changes: Mapping[int, Change]
    kept: Mapping[int, str] = field(default_factory=dict)  # By row, a topic that was found to be right.
    hit: bool | None = None  # For a decision on one suspect: whether it was really wrong.

    @property
    def rows(self) -> list[int]:
        return list({**self.changes, **self.kept})

    @property
    def topics(self) -> list[Topic]:
        changed = [(row, topic_of(key)) for row, change in self.changes.items() for key in change]
        return [*changed, *self.kept.items()]

    @property
    def title(self) -> str:
        if not self.changes:
            return _("Keep the label")
        first, count = next(iter(self.changes.values())), len(self.changes)
        if keys.SPLIT in first:
            return plural("Change the split of {count} photo", "Change the split of {count} photos", count)
        if keys.EXCLUDED in first and count > 1:
            if first[keys.EXCLUDED]:
                return plural("Exclude {count} photo", "Exclude {count} photos", count)
            return plural("Include {count} photo", "Include {count} photos", count)
        if count == 1:
            return describe_change(first)
        if first.get(keys.MODEL_LABELLED):
            return plural("Accept {count} prediction", "Accept {count} predictions", count)
        return _("{change} (×{count:,})").format(change=describe_change(first), count=count)


def describe_change(change: Change) -> str:
    if keys.EXCLUDED in change:
        return _("Exclude the photo") if change[keys.EXCLUDED] else _("Include the photo")
    if keys.DELETED in change:
        return _("Delete the box") if change[keys.DELETED] else _("Add a box")
    labels = [key for key in change if key != keys.MODEL_LABELLED]
    if not labels:
        return _("Confirm the labels")
    if len(labels) == 2 and labels[0].startswith("tag:") and not change[labels[0]]:
        return _("Change to {name}").format(name=label_text(split_key(labels[1])[2]))
    if len(labels) > 1:
        only_landmarks = all(topic_of(key) == keys.LANDMARKS_TOPIC for key in labels)
        return _("Change the landmarks") if only_landmarks else _("Use the predictions")
    (what, group, tag), value = split_key(labels[0]), change[labels[0]]
    if what == keys.BOX:
        return _("Change the box") if value else _("Remove the box")
    if what == "landmark":
        return (_("Change the {name}") if value else _("Remove the {name}")).format(name=label_text(group))
    if what == "tag":
        return (_("Add {name}") if value else _("Remove {name}")).format(name=label_text(tag))
    return _("Label as {name}").format(name=label_text(value)) if value else _("Clear the label")
