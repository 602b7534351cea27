"""Looks for the new files of photos whose work is waiting: copies, conversions and edited exports.

Work is waiting when its photo has neither a file nor an heir. That, and how far each search has come, is
read from the catalog, so a search may stop at any point and go on after the next scan.
"""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageChops

from fashion_browser.arrays import chunks
from fashion_browser.imaging import formats
from fashion_browser.imaging.likeness import Likeness
from fashion_browser.library.edits.history import write
from fashion_browser.library.edits.searches import follow_lost_folders, lost_folders
from fashion_browser.library.pictures import Pictures
from fashion_browser.library.scan import heirs
from fashion_browser.library.storage import photo_rows
from fashion_browser.library.storage.catalog import Catalog, State
from fashion_browser.library.storage.database import IN_LIST
from fashion_browser.library.storage.paths import (
    SEPARATOR,
    as_path,
    is_online,
    name_order,
    stored_path,
    subtree,
)
from fashion_browser.library.storage.photo_rows import CONTENT_HASH, IN_SUBTREE, CatalogPhoto, holds_photos

_WHOLE_LIBRARY = 0  # Stands for a photo in `searched`, to say where the last complete search ended.
_NAMESAKES = 6  # How many files with a related name are compared with one photo.
_LOOK_ALIKES = 3  # And how many with another name, for each of the two rough measures.
_LEAST_SIMILARITY = 0.75
# How many earlier photos a first search looks back at, and how many files any search may decode.
_LOOKED_BACK_AT, _DECODED = 500, 100
_MORE_FOR_EACH_WAITING = 3
_FOLDER_SAMPLE = 9
_SAVE_SECONDS = 1.0


class Inheritance:
    """One search, after a scan. Work passes by itself only where there is no doubt; the rest is offered."""

    def __init__(self, catalog: Catalog, on_step: Callable[[], None] = lambda: None) -> None:
        """`on_step` is called often, and may cancel."""
        self._catalog, self._database, self._on_step = catalog, catalog.database, on_step
        self._pictures = Pictures(catalog)
        self._last_id = photo_rows.last_id(catalog.database)
        # For each waiting photo, the last photo that the search for its new file has reached.
        self._searched = dict(catalog.database.rows("SELECT former, up_to FROM searched"))
        self._settled_id = self._searched.get(_WHOLE_LIBRARY, 0)  # Later photos are new.
        self._passed: set[int] = set()
        self._unsaved_heirs: dict[int, int] = {}
        self._unsaved_comparisons: list[tuple[int, int, Likeness, float]] = []  # Rows of `comparisons`.
        self._saved_at = time.monotonic()

    def run(self) -> None:
        self._take_back()
        gone = heirs.without_heir(self._database, State.GONE)
        due = [row for row in gone if not row.dismissed and self._searched.get(row.id, 0) < self._last_id]
        for photo in due:
            self._search_by_name(photo)
        self._pass_to_copies(self._still_waiting(gone))
        self._search_by_looks(self._still_waiting(due))
        if self._settled_id < self._last_id:
            self._stand_in_for_offline()
            self._save_searched([_WHOLE_LIBRARY], self._last_id)
        self._follow_lost_folders()
        self._save()

    def _take_back(self) -> None:
        """Returns their places on boards to photos that are back. Their tags were kept up all along."""
        sql = (
            f"SELECT first.id, heir.id, first.identity = heir.identity OR heir.state = {State.GONE} "
            "FROM photos AS first JOIN photos AS heir ON heir.id = first.heir WHERE first.heir != 0 "
            f"AND (first.state = {State.PRESENT} "
            f"OR (first.state = {State.OFFLINE} AND heir.state = {State.GONE}))"
        )
        if self._database.rows(sql):
            with self._catalog.changing(back_up=True) as change:
                connection, due = change.connection, change.connection.rows(sql)
                connection.executemany("UPDATE photos SET heir = 0 WHERE id = ?", [row[:1] for row in due])
                returning = {heir: photo for photo, heir, with_places in due if with_places}
                write(change, heirs.handover(connection, returning, descriptions=False))

    def _still_waiting(self, photos: list[CatalogPhoto]) -> list[CatalogPhoto]:
        return [photo for photo in photos if photo.content_hash and photo.id not in self._passed]

    def _search_by_name(self, photo: CatalogPhoto) -> None:
        for file in self._namesakes(photo):
            likeness = self._compare(photo, file)
            same_stem = _stem(photo.name) == _stem(file.name)
            # A camera's JPEG has other colours than its RAW, but is no other product.
            raw_pair = same_stem and _is_raw(photo) != _is_raw(file)
            if likeness < (Likeness.ALIKE if raw_pair else Likeness.SAME):
                continue
            if raw_pair or (same_stem and file.folder == photo.folder) or not self._has_work(file):
                self._pass_on(photo, file)
                return

    def _namesakes(self, photo: CatalogPhoto) -> list[CatalogPhoto]:
        """Returns files such as `look.png` and `look-Edit.jpg` for `look.jpg`, the nearest first."""
        stem, shorter = _stem(photo.name), _stem_beginnings(photo.name)
        latest = f"name_order >= ? AND name_order < ? AND +state = {State.PRESENT} ORDER BY +photos.id DESC"
        files = {
            file
            for start in (stem, *(f"{beginning}." for beginning in shorter))
            for file in photo_rows.select(self._database, f"{latest} LIMIT 1000", start, start + "\U0010ffff")
            if stem in _stem_beginnings(file.name) or _stem(file.name) in shorter
        }

        def distance(file: CatalogPhoto) -> tuple:
            other_name = _stem(file.name) != stem, file.name != photo.name
            return -_nearness(photo, file), other_name, -file.size, -file.id

        return self._pictures.identified(sorted(files, key=distance)[:_NAMESAKES])

    def _pass_to_copies(self, photos: list[CatalogPhoto]) -> None:
        """Looks among the listed photos that have the content of one of these, or its size and are unread."""
        sizes, hashes = {photo.size for photo in photos}, {0, *(photo.content_hash for photo in photos)}
        condition = f"size {IN_LIST} AND state <= {State.OFFLINE} AND {CONTENT_HASH} {IN_LIST}"
        copies = defaultdict(list)
        for file in photo_rows.select(self._database, condition, sizes, hashes):
            self._on_step()
            for copy in self._pictures.identified([file]):
                copies[copy.content_hash].append(copy)
        for photo in photos:
            if files := copies[photo.content_hash]:
                nearest = min(files, key=lambda file: (file.state, file.folder != photo.folder, file.id))
                self._pass_on(photo, nearest)

    def _search_by_looks(self, photos: list[CatalogPhoto]) -> None:
        """Compares each photo with the likeliest of the files that were added after it."""
        more = _MORE_FOR_EACH_WAITING * len(photos)
        first_look = min(self._settled_id, self._last_id - _LOOKED_BACK_AT - more)
        after_id = {old.id: max(old.id, self._searched.get(old.id, first_look)) for old in photos}
        sketches = {old: sketch for old in photos if (sketch := self._sketch(old)) is not None}
        start = min((after_id[photo.id] for photo in sketches), default=self._last_id)
        for files, searched_id in self._batches_after(start, _DECODED + more):
            eligible = [
                [file.id > after_id[old.id] and file.added_ns > old.added_ns for file in files]
                for old in sketches
            ]
            for photo, file in _likeliest_pairs(sketches, files, np.array(eligible, bool)):
                if photo.id in self._passed or self._compare(photo, file) != Likeness.SAME:
                    continue
                # An older file, or one in another folder, may be the next frame of a shoot.
                if file.id > self._settled_id and file.folder == photo.folder and not self._has_work(file):
                    self._pass_on(photo, file)
            self._save_searched([photo.id for photo in photos], searched_id)

    def _batches_after(
        self, start: int, most_decoded: int
    ) -> Iterator[tuple[dict[CatalogPhoto, np.ndarray], int]]:
        """Yields the sketches of later photos, with the id reached. Those left over wait for analysis."""
        later = range(start + 1, self._last_id + 1)
        older = max(self._settled_id - start, 0)  # They are kept apart, so as not to crowd out the new.
        for ids in (*chunks(later[:older], 1000), *chunks(later[older:], 1000)):
            sketches: dict[CatalogPhoto, np.ndarray] = {}
            for file in photo_rows.by_ids(self._database, ids):
                if file.state != State.PRESENT:
                    continue
                most_decoded -= not self._pictures.has_thumbnail(file)
                if most_decoded < 0:
                    yield sketches, file.id - 1
                    return
                for identified in self._pictures.identified([file]):
                    if (sketch := self._sketch(identified)) is not None:
                        sketches[identified] = sketch
            yield sketches, ids[-1]
        if start >= self._last_id:
            yield {}, self._last_id

    def _sketch(self, photo: CatalogPhoto) -> np.ndarray | None:
        self._on_step()
        thumbnail = self._pictures.thumbnail_of(photo)
        return _sketch_of(thumbnail) if thumbnail else None

    def _stand_in_for_offline(self) -> None:
        """Gives the work of an offline folder to a new one that holds its pictures.

        A folder that has moved can't be told from the backup of one that is unplugged, so both have the work.
        """
        unplugged = [root for root in self._catalog.roots() if not is_online(root)]
        photos = heirs.without_heir(self._database, State.OFFLINE)
        if unplugged:  # The scan may have been of another folder.
            photos += heirs.without_heir(self._database, State.PRESENT)
        root_of = cache(self._catalog.root_of)
        away = [row for row in photos if row.state == State.OFFLINE or root_of(row.folder) in unplugged]
        if not away:
            return
        new = _NewFiles(self._catalog, range(self._settled_id + 1, self._last_id + 1))
        successors = cache(new.successors_of)
        for photo in sorted(away):
            files = [file for file in new.like(photo) if file.folder in successors(photo.folder)]
            files.sort(key=lambda row: (row.content_hash == photo.content_hash, _shared_ending(row, photo)))
            for file in self._pictures.identified(files[::-1][:_NAMESAKES]):
                if self._compare(photo, file) == Likeness.SAME:
                    self._pass_on(photo, file)
                    break

    def _follow_lost_folders(self) -> None:
        """Points saved searches at folders whose files were rewritten as well as moved."""
        folders = map(stored_path, lost_folders(self._database))
        last_gone = f"{IN_SUBTREE} AND state = {State.GONE} AND {CONTENT_HASH} ORDER BY revision DESC LIMIT ?"
        moves: Counter[tuple[Path, Path | None]] = Counter()
        for folder in [folder for folder in folders if not holds_photos(self._database, folder)]:
            for photo in photo_rows.select(self._database, last_gone, *subtree(folder), _FOLDER_SAMPLE):
                same = (new for new in self._namesakes(photo) if self._compare(photo, new) == Likeness.SAME)
                file = next(same, None)
                moves[photo.path.parent, file.path.parent if file else None] += 1
        if follow_lost_folders(self._database, moves):
            with self._catalog.changing(back_up=True) as change:
                write(change, follow_lost_folders(change.connection, moves))

    def _compare(self, photo: CatalogPhoto, file: CatalogPhoto) -> Likeness:
        """Compares two pictures once, and keeps the result for the list of waiting work."""
        self._on_step()
        sql = "SELECT likeness FROM comparisons WHERE former = ? AND candidate = ?"
        if (known := self._database.value(sql, photo.id, file.id)) is not None:
            return Likeness(known)
        alignment = self._pictures.align_photos(photo, file)
        self._unsaved_comparisons.append((photo.id, file.id, alignment.likeness, alignment.agreement))
        if time.monotonic() > self._saved_at + _SAVE_SECONDS:
            self._save()
        return alignment.likeness

    def _has_work(self, file: CatalogPhoto) -> bool:
        return file.id in self._unsaved_heirs.values() or bool(heirs.with_work(self._database, [file.id]))

    def _pass_on(self, photo: CatalogPhoto, heir: CatalogPhoto) -> None:
        self._unsaved_heirs[photo.id] = heir.id
        self._passed.add(photo.id)

    def _save(self) -> None:
        if self._unsaved_heirs or self._unsaved_comparisons:
            moves = self._pictures.box_moves(self._unsaved_heirs)
            with self._catalog.changing(paths=True, back_up=bool(self._unsaved_heirs)) as change:
                rows = self._unsaved_comparisons
                change.connection.executemany("REPLACE INTO comparisons VALUES (?, ?, ?, ?)", rows)
                # So that none of the candidates can become another picture.
                photo_rows.pin(change.connection, [candidate for _former, candidate, *_measures in rows])
                photo_rows.set_state(change, self._unsaved_heirs, State.OFFLINE)
                heirs.pass_on(change, self._unsaved_heirs, moves)
        self._unsaved_heirs, self._unsaved_comparisons, self._saved_at = {}, [], time.monotonic()

    def _save_searched(self, formers: list[int], up_to: int) -> None:
        self._save()  # What the search found goes first, or a crash would lose it for good.
        keep_furthest = "ON CONFLICT DO UPDATE SET up_to = max(up_to, excluded.up_to)"
        if rows := [(former, up_to) for former in formers]:
            with self._database.writing() as connection:
                connection.executemany(f"INSERT INTO searched VALUES (?, ?) {keep_furthest}", rows)


class _NewFiles:
    """The photos that were added since the last search, by their content and by their names."""

    def __init__(self, catalog: Catalog, ids: range) -> None:
        self._database = catalog.database
        self._by_key: dict[int | str, list[CatalogPhoto]] = defaultdict(list)
        for file in photo_rows.by_ids(catalog.database, ids):
            if file.state == State.PRESENT:
                keys: list[int | str] = [file.content_hash, *_stem_beginnings(file.name)]
                for key in filter(None, keys):
                    self._by_key[key].append(file)

    def like(self, photo: CatalogPhoto) -> set[CatalogPhoto]:
        """Returns those with the photo's content, or with a name that begins with its name."""
        return {file for key in (photo.content_hash, _stem(photo.name)) for file in self._by_key.get(key, ())}

    def successors_of(self, folder: bytes) -> set[bytes]:
        """Returns the folders that hold most of this one's photos, or little else, or that bear its name.

        One with a stray copy of a photo or two is none.
        """
        photos = self._listed_in(folder)
        shared = Counter(other for photo in photos for other in {file.folder for file in self.like(photo)})
        return {
            other
            for other, count in shared.items()
            if 2 * count > len(photos)
            or (count > 1 and 2 * count > len(self._listed_in(other)))
            or as_path(other).name == as_path(folder).name
        } - {folder}

    def _listed_in(self, folder: bytes) -> list[CatalogPhoto]:
        return [row for row in photo_rows.in_folder(self._database, folder) if row.state <= State.OFFLINE]


def _sketch_of(thumbnail: Image.Image) -> np.ndarray:
    """Returns two unit vectors: the layout, which outlasts a retouch, and colours, which outlast a crop."""
    thumbnail = _trimmed(_trimmed(thumbnail.convert("RGB")))  # Any padding goes first, then a plain backdrop.
    levels = np.asarray(thumbnail.convert("L").resize((16, 16), Image.Resampling.BOX), np.float32).ravel()
    bins = np.asarray(thumbnail.resize((48, 48))) // 43
    colours = np.bincount((bins @ (36, 6, 1)).ravel(), minlength=levels.size) ** 0.3
    sketch = np.array([levels - levels.mean(), colours], np.float32)
    return sketch / (np.linalg.norm(sketch, axis=1, keepdims=True) + 1e-6)


def _trimmed(image: Image.Image) -> Image.Image:
    """Returns the picture without any border in the colour of its corner."""
    difference = ImageChops.difference(image, image.crop((0, 0, 1, 1)).resize(image.size))
    return image.crop(difference.point(lambda level: level > 24).getbbox())


def _likeliest_pairs(
    photos: dict[CatalogPhoto, np.ndarray], files: dict[CatalogPhoto, np.ndarray], eligible: np.ndarray
) -> list[tuple[CatalogPhoto, CatalogPhoto]]:
    """Returns the pairs in which each is among the other's most similar, the likeliest first."""
    if not eligible.any():
        return []
    old, new = np.array([*photos.values()]), np.array([*files.values()])
    similarity = old.transpose(1, 0, 2) @ new.transpose(1, 2, 0) * eligible
    chosen = similarity > _LEAST_SIMILARITY
    for axis in (1, 2):
        chosen &= (-similarity).argsort(axis).argsort(axis) < _LOOK_ALIKES
    pairs = sorted(np.argwhere(chosen.any(axis=0)).tolist(), key=lambda pair: -similarity[:, *pair].sum())
    rows, columns = list(photos), list(files)
    return [(rows[row], columns[column]) for row, column in pairs]


def _stem(name: bytes) -> str:
    return name_order(name.rpartition(b".")[0] or name)


def _stem_beginnings(name: bytes) -> list[str]:
    """Returns the stem up to the end of each word: "look" and "look-edit" for `look-Edit.jpg`."""
    stem = _stem(name)
    return [*(stem[: gap.start()] for gap in re.finditer(r"(?<=[^\W_])[\W_]", stem)), stem]


def _is_raw(photo: CatalogPhoto) -> bool:
    return photo.path.suffix.lower() in formats.RAW_SUFFIXES


def _nearness(first: CatalogPhoto, second: CatalogPhoto) -> int:
    """Returns how many folders the two paths share from the top, and one more if they share them all."""
    ours, theirs = first.folder.split(SEPARATOR), second.folder.split(SEPARATOR)
    differences = (depth for depth, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b)
    return next(differences, min(len(ours), len(theirs))) + (ours == theirs)


def _shared_ending(first: CatalogPhoto, second: CatalogPhoto) -> list[bool]:
    return [a == b for a, b in zip(first.path.parts[::-1], second.path.parts[::-1], strict=False)]
