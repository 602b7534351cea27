"""Stores what photos' files say about them: keywords, stars, captions and dates.

A keyword such as `Fabric|Linen` gives a tag for each term. Where two keywords in the library end in the same
term, that tag is the whole path instead, such as "Supplier › Coral".
"""

import calendar
import json
from collections import defaultdict
from collections.abc import Iterable

from fashion_browser.datasets.values import label_key
from fashion_browser.imaging.metadata.read import Metadata
from fashion_browser.imaging.metadata.xmp import PATH_SEPARATOR, Keyword
from fashion_browser.library.storage.catalog import Change
from fashion_browser.library.storage.database import IN_LIST, Connection, Ids, listed
from fashion_browser.library.storage.labels import TAG, Label, Labels, as_text
from fashion_browser.library.storage.paths import name_words
from fashion_browser.library.storage.regions import update_shown


def set_metadata(change: Change, metadata: dict[int, Metadata]) -> None:
    """Replaces these photos' metadata. The date taken is the camera's clock, read as if it were UTC."""
    connection, labels = change.connection, Labels(change.connection)
    for photo, read in metadata.items():
        taken = calendar.timegm(read.taken.timetuple()) if read.taken else 0
        connection.execute(
            "UPDATE photos SET file_stars = ?, taken = ?, caption = ?, caption_words = ? WHERE id = ?",
            (read.stars, taken, read.caption, read.caption and name_words(read.caption), photo),
        )
    ids = _replace_keywords(connection, {photo: read.paths for photo, read in metadata.items()})
    keywords = _keywords_of(connection, ids)
    ambiguous = _ambiguous(connection, _leaves(keywords))
    for photo in ids:
        names = (name for keyword in keywords[photo] for name in _tag_names(keyword, ambiguous))
        tags = as_text(labels.id(Label(TAG, name)) for name in names)
        connection.execute("UPDATE photos SET keywords = ? WHERE id = ?", (tags, photo))
    update_shown(change, labels, ids)


def parent_tags(connection: Connection, ids: Ids) -> dict[int, set[str]]:
    """Returns the `label_key`s of the tags that each photo has only as the parents of its keywords."""
    parents: dict[int, set[str]] = defaultdict(set)
    for photo, keywords in _keywords_of(connection, ids).items():
        terms = {label_key(term) for keyword in keywords for term in keyword}
        parents[photo] = terms - {label_key(keyword[-1]) for keyword in keywords}
    return parents


def _tag_names(keyword: Keyword, ambiguous: set[str]) -> Keyword:
    *parents, leaf = keyword
    return PATH_SEPARATOR.join(keyword) if label_key(leaf) in ambiguous else leaf, *parents


def _replace_keywords(connection: Connection, keywords: dict[int, list[Keyword]]) -> list[int]:
    """Returns these photos, and the others that have a keyword which has gained or lost a namesake."""
    leaves = _leaves(keywords) | _leaves(_keywords_of(connection, list(keywords)))
    were_ambiguous = _ambiguous(connection, leaves)
    connection.execute(f"DELETE FROM keyword_paths WHERE photo {IN_LIST}", (listed(keywords),))
    connection.executemany(
        "INSERT INTO keyword_paths VALUES (?, ?, ?, ?, ?)",
        [
            (photo, number, json.dumps(path), label_key(path[-1]), "|".join(map(label_key, path[:-1])))
            for photo, paths in keywords.items()
            for number, path in enumerate(paths)
        ],
    )
    changed = json.dumps(list(were_ambiguous ^ _ambiguous(connection, leaves)))
    others = connection.execute(f"SELECT photo FROM keyword_paths WHERE leaf {IN_LIST}", (changed,))
    return list(dict.fromkeys([*keywords, *(photo for (photo,) in others)]))


def _keywords_of(connection: Connection, ids: Ids) -> dict[int, list[Keyword]]:
    keywords = defaultdict(list)
    sql = f"SELECT photo, terms FROM keyword_paths WHERE photo {IN_LIST} ORDER BY photo, number"
    for photo, terms in connection.execute(sql, (listed(ids),)):
        keywords[photo].append(tuple(json.loads(terms)))
    return keywords


def _leaves(keywords: dict[int, list[Keyword]]) -> set[str]:
    return {label_key(path[-1]) for paths in keywords.values() for path in paths if path[1:]}


def _ambiguous(connection: Connection, leaves: Iterable[str]) -> set[str]:
    """Returns the leaves that stand under several different parents. Each takes two index lookups."""
    rows = "FROM keyword_paths WHERE leaf = value AND parents > ''"
    sql = f"SELECT value FROM json_each(?) WHERE (SELECT min(parents) {rows}) != (SELECT max(parents) {rows})"
    return {leaf for (leaf,) in connection.execute(sql, (json.dumps(list(leaves)),))}
