"""How a scan's findings change the catalog."""

from collections.abc import Iterable, Sequence
from functools import cache, partial

from fashion_browser.imaging.metadata.read import read_metadata
from fashion_browser.library.scan.moves import Arrival, Known
from fashion_browser.library.storage.catalog import Change, State, folder_id
from fashion_browser.library.storage.database import IN_LIST, listed
from fashion_browser.library.storage.labels import TAG, Label, Labels, as_text, update_shown
from fashion_browser.library.storage.names import name_order, name_words
from fashion_browser.library.storage.paths import as_path

_PLACE = "revision, folder, name, name_words, name_order, size, mtime_ns, sidecar_mtime_ns"


def add_photos(change: Change, arrivals: Sequence[Arrival]) -> None:
    change.connection.executemany(
        f"INSERT INTO photos ({_PLACE}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)", _places(change, arrivals)
    )


def place_photos(change: Change, arrivals: dict[int, Arrival]) -> None:
    """Points rows, by id, at their files."""
    change.connection.executemany(
        f"UPDATE photos SET state = {State.PRESENT}, ({_PLACE}) = (?, ?, ?, ?, ?, ?, ?, ?) WHERE id = ?",
        [(*place, photo) for photo, place in zip(arrivals, _places(change, arrivals.values()), strict=True)],
    )


def forget_analyses(change: Change, ids: list[int]) -> None:
    """The old content stays, to tell a changed photo from an added one, unless the row had gone."""
    change.connection.execute(
        f"UPDATE photos SET model = 0, palette = 0, predicted = '', "
        f"content = content * (state != {State.GONE}) WHERE id {IN_LIST}",
        (listed(ids),),
    )
    update_shown(change, Labels(change.connection), ids)


def set_state(change: Change, ids: Iterable[int], state: State) -> None:
    change.connection.execute(
        f"UPDATE photos SET state = ?, revision = ? WHERE id {IN_LIST}", (state, change.revision, listed(ids))
    )


def set_keywords(change: Change, keywords: dict[int, list[str]]) -> None:
    labels = Labels(change.connection)
    change.connection.executemany(
        "UPDATE photos SET keywords = ? WHERE id = ?",
        [(keyword_labels(labels, words), photo) for photo, words in keywords.items()],
    )
    update_shown(change, labels, list(keywords))


def changed_keywords(photos: Iterable[tuple[Known, Arrival]]) -> dict[int, list[str]]:
    """By id, for the analysed photos whose sidecar is not what it was."""
    return {
        row.id: read_metadata(as_path(arrival.folder, arrival.name)).keywords
        for row, arrival in photos
        if row.content and row.sidecar_mtime_ns != arrival.file.sidecar_mtime_ns
    }


def keyword_labels(labels: Labels, words: Iterable[str]) -> str:
    return as_text(labels.id(Label(TAG, word)) for word in words)


def inherit_edits(change: Change, heirs: dict[int, int]) -> None:
    """From a photo that was overwritten, to the one that took its path: programs save that way."""
    pairs = [(heir, photo) for photo, heir in heirs.items()]
    change.connection.executemany(
        "INSERT OR IGNORE INTO user_tags SELECT ?, label, present FROM user_tags WHERE photo = ?", pairs
    )
    change.connection.executemany(
        "INSERT OR IGNORE INTO board_photos SELECT board, ?, position FROM board_photos WHERE photo = ?",
        pairs,
    )
    update_shown(change, Labels(change.connection), list(heirs.values()))


def _places(change: Change, arrivals: Iterable[Arrival]) -> list[tuple]:
    folder_of = cache(partial(folder_id, change.connection))
    return [
        (change.revision, folder_of(folder), name, name_words(name), name_order(name), *file[1:])
        for folder, name, file, _ in arrivals
    ]
