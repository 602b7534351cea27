"""Renaming a tag throughout the library, or merging it into another."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from fashion_browser.datasets.values import label_key
from fashion_browser.errors import LibraryError
from fashion_browser.library.edits.searches import refiltered
from fashion_browser.library.query import Filters
from fashion_browser.library.storage.database import Connection
from fashion_browser.library.storage.photos.labels import ATTRIBUTE, CATEGORY, TAG, Label, Labels, verdicts_of
from fashion_browser.library.storage.work.rows import Edit, Rows, rows_of
from fashion_browser.library.storage.work.tags import differences, photos_with_keyword
from fashion_browser.translation import _

_FILTER_FIELDS = {TAG: "tags", CATEGORY: "categories", ATTRIBUTE: "attributes"}


def renaming(
    connection: Connection, source: Label, target: Label, give: Callable[[dict[int, bool]], None]
) -> Edit:
    """`give` adds the target to a photo's verdicts."""
    labels = Labels(connection)
    old, new = labels.find(source) or 0, labels.id(target)
    judged = {key[0] for key in rows_of(connection, "user_tags", "label", [old])}
    from_files = set(photos_with_keyword(connection, old))
    if not (judged or from_files):
        raise LibraryError(
            _("No photo has “{name}” from you or from its file; check its spelling.").format(name=source.name)
        )
    edit = refiltered(connection, partial(_renamed_in, source, target))
    if old == new:  # Only its spelling changes.
        return edit | {"labels": {(old,): tuple(target)}}
    verdicts = verdicts_of(connection, list(judged | from_files))
    rows: Rows = {}
    for photo in judged | from_files:
        after = dict(verdicts[photo])
        if after.pop(old, True):
            give(after)
        else:
            after.setdefault(new, False)
        # The file goes on saying the old name, and the model may go on predicting it.
        if photo in from_files or (source.kind != TAG and not verdicts[photo][old]):
            after[old] = False
        rows |= differences(photo, verdicts[photo], after)
    edit["user_tags"] = rows
    for table in ("taught_tags", "tagged_pieces"):  # The label ends the key of both.
        own, kept = (rows_of(connection, table, "label", [label]) for label in (old, new))
        moved = {(*key[:-1], new): row for key, row in own.items() if target.kind == TAG}
        edit[table] = {**dict.fromkeys(own), **moved, **kept}
    return edit


def _renamed_in(source: Label, target: Label, filters: Filters) -> Filters:
    old_field, new_field = _FILTER_FIELDS[source.kind], _FILTER_FIELDS[target.kind]
    for taken_from, put_in in ((old_field, new_field), ("without", "without")):
        names = getattr(filters, taken_from)
        if old := {name for name in names if label_key(name) == label_key(source.name)}:
            filters = replace(filters, **{taken_from: names - old})
            filters = replace(filters, **{put_in: getattr(filters, put_in) | {target.name}})
    return filters
