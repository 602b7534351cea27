"""Finds the files that a label file names, whatever shops, tools and spreadsheets did to the names."""

import filecmp
import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, unquote_plus

from fashion_browser.datasets.source import GENERIC_NAMES, LABEL_FOLDERS, PHOTO_FOLDERS
from fashion_browser.datasets.values import MissingPhotoError, RowError, split_in_name, words_of
from fashion_browser.files import fold_name
from fashion_browser.imaging.formats import PHOTO_SUFFIXES
from fashion_browser.imaging.scan import find_photos
from fashion_browser.translation import _

MASK_WORDS = frozenset(
    {"mask", "masks", "seg", "segm", "segmentation", "segmentations", "gt", "parse", "parsing", "alpha"}
    | {"matte", "trimap", "trimaps", "label", "labels", "annotation", "annotations", "masque", "masques"}
    | {"maske", "masken", "掩码"}
)
_SERVER = re.compile(r"(?!file:)[a-z][a-z0-9]+://|//cdn\.", re.IGNORECASE)
_LABEL_STUDIO = re.compile(r"(^|[\\/])(data|media)[\\/](upload[\\/]|local-files/?\?d=)")
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_ADDED = re.compile(
    rf"^(?:{_UUID}|[0-9a-f]{{8}})(?:-|__)(?=.*\.)"  # Label Studio's prefix.
    rf"|(?:_{_UUID})?(?:[_-](?:\d{{2,}}x\d*|scaled|grande|large|master)(?:@\dx)?)?(?=\.\w+$)"  # Size.
)
_NUMBER = re.compile(r"0*(\d+)(?:[.,](\d*?)0*)?")
_SEPARATORS = re.compile(r"[;,|\n]\s*|\s+(?=https?://)")


def is_address(written: str) -> bool:
    """Returns whether a name is a place on a server, whose folders say nothing about this computer."""
    return bool(_SERVER.match(written.strip().strip('"')) or _LABEL_STUDIO.search(written))


def plain_name(written: str) -> str:
    """Returns a name or an address as a path with forward slashes."""
    name = written.strip().strip('"')
    if name.lower().startswith("file://"):
        name = re.sub(r"^/(?=[A-Za-z]:)", "", unquote(name[len("file://") :]))
    elif is_address(name):
        name = unquote(re.split(r"[?#]", name.replace("?d=", "/"))[0])
    return name.replace("\\", "/")


def uploaded_as(name: str) -> str:
    """Returns a file's name as it was before a server added to it."""
    return _ADDED.sub("", re.sub(r"_(\w{3,4})\.rf\.[0-9a-f]{32}\.\w+$", r".\1", name))


def loose_key(name: str) -> str:
    """Returns a key that survives a server replacing spaces and brackets, or a sheet dropping zeros."""
    stem, dot, suffix = name.rpartition(".") if is_photo_name(name) else (name, "", "")
    if number := _NUMBER.fullmatch(stem):
        return f"{number[1]}.{number[2] or ''}{dot}{suffix}"
    return re.sub(r"[ _-]+", "_", re.sub(r"[^\w .-]", "", stem)) + dot + suffix


def is_photo_name(text: str) -> bool:
    return "." + plain_name(text).rpartition(".")[2].lower() in PHOTO_SUFFIXES and "." in text


def photo_names(cell: str) -> list[str]:
    """Returns the names in a cell: one, unless it is a list of them. A comma may be part of a name."""
    names, start = [], 0
    for separator in _SEPARATORS.finditer(cell):
        if is_photo_name(cell[start : separator.start()]):
            names.append(cell[start : separator.start()].strip())
            start = separator.end()
    return [*names, cell[start:].strip()] if cell[start:].strip() else names


_Steps = tuple[str, ...]
_Index = dict[str, list[tuple[_Steps, Path]]]
_FEWEST_TO_PROVE_A_MOVE = 3
_FOREIGN = re.compile(r"/|[A-Za-z]:|\.\./|~/")


class _Match(NamedTuple):
    path: Path
    meant: _Steps = ()  # Of a loose match: equal for names of one photo.
    old_root: _Steps | None = None  # Where the dataset would have been, if it has moved.


class PhotoFinder:
    """Finds photos by name under one folder.

    It forgives backslashes, letter case, percent signs, a missing extension or folder, and a dataset that
    moved as a whole. It never takes a photo that could be another row's.
    """

    def __init__(self, root: Path) -> None:
        self._start = root
        self.root = root.parent if root.name.lower() in LABEL_FOLDERS | {"csv", "sheets"} else root
        self.notes: list[str] = []

    def locate(
        self, names: Sequence[str], splits: Sequence[str] | None = None, *, addresses: bool = False
    ) -> list[Path | RowError]:
        """Returns the photo or the error for each name. It needs all of a label file's names at once.

        `splits` choose between namesakes in train/ and test/.
        With `addresses`, every name is a place on a server, of which only the end tells anything.
        """
        asked = list(zip(names, splits or [""] * len(names), strict=True))
        found = {key: self._match_or_error(*key, addresses) for key in dict.fromkeys(asked)}
        matches = {key: match for key, match in found.items() if isinstance(match, _Match)}
        moved = self._old_roots([name for name, split in found], matches)
        meanings: dict[Path, set[_Steps]] = defaultdict(set)
        for match in matches.values():
            if match.old_root is None or match.old_root in moved:
                meanings[match.path].add(match.meant)
        for key, match in matches.items():
            if match.old_root is not None and match.old_root not in moved:
                found[key] = MissingPhotoError(_("There is no photo “{name}”", name=key[0].strip()))
            elif match.meant and len(meanings[match.path]) > 1:
                cause = _("“{name}” could be {photo}, but so could another row's photo")
                found[key] = RowError(cause.format(name=key[0].strip(), photo=match.path.name))
        results = (found[key] for key in asked)
        return [result.path if isinstance(result, _Match) else result for result in results]

    def locate_beside(self, labels: list[Path], names: list[str], splits: list[str]) -> list[Path | RowError]:
        """Locates the photo of each label file, whose path is from the root. The nearest namesake wins."""
        asked = []
        for label, name in zip(labels, names, strict=True):
            wanted = _without_generic(_steps(label.as_posix())[:-1])
            namesakes = self._by_name.get(fold_name(name), ())
            near = [path for folders, path in namesakes if _without_generic(folders) == wanted]
            asked.append(str(near[0]) if len(near) == 1 else name)
        return self.locate(asked, splits)

    def pair_label_files(
        self, files: list[Path], names: list[str], splits: list[str]
    ) -> tuple[list[Path | RowError], list[Path]]:
        """Returns the photo of each label file, and the photos beside those that have none.

        `files` are relative to the root, and `names` are the photos that they name. A file that names one
        photo and is named after another is not guessed at. Tools save no file for a photo with no labels.
        """
        by_name = self.locate_beside(files, names, splits)
        by_stem = self.locate_beside(files, [file.stem for file in files], splits)
        doubt = _(
            "These labels could belong to “{named}”, which they name, or to the photo of their own name"
        )
        photos: list[Path | RowError] = []
        for name, named, namesake in zip(names, by_name, by_stem, strict=True):
            if isinstance(named, Path) and isinstance(namesake, Path) and named != namesake:
                photos.append(RowError(doubt.format(named=name)))
            else:
                photos.append(namesake if isinstance(namesake, Path) or not name else named)
        taken = {path for path in (*by_name, *by_stem) if isinstance(path, Path)}
        folders = {path.parent for path in taken}
        return photos, [path for path in self._photos if path not in taken and path.parent in folders]

    def knows(self, written: str) -> bool:
        """Returns whether some photo has this name, in whatever folder."""
        name = plain_name(written)
        if is_photo_name(name) and os.path.isfile(os.path.join(self._start, name)):  # noqa: PTH113, PTH118
            return True
        last = _steps(unquote_plus(name))[-1], _steps(name)[-1]
        return any(end in self._by_name or loose_key(uploaded_as(end)) in self._by_loose_key for end in last)

    def views_of(self, code: str) -> list[Path]:
        """Returns a product's photos, which are named as in "A100_back.jpg" or lie in a folder "A100"."""
        return self._by_product.get(loose_key(fold_name(code.strip())), []) if _is_product_code(code) else []

    @property
    def photo_count(self) -> int:
        return len(self._photos)

    def _match_or_error(self, written: str, split: str, address: bool) -> _Match | RowError:
        """Matches the name as written, or else with its %20 and + decoded."""
        errors = []
        for name in dict.fromkeys((written, unquote(written), unquote_plus(written))):
            try:
                return self._match(name, split, address)
            except RowError as error:
                errors.append(error.with_traceback(None))
        return errors[0]

    def _match(self, written: str, split: str, address: bool) -> _Match:
        name = plain_name(written)
        if not name:
            raise RowError(_("The row names no photo"))
        for spelling in dict.fromkeys((written.strip(), name)):
            if os.path.isfile(path := os.path.normpath(os.path.join(self._start, spelling))):  # noqa: PTH113, PTH118
                return _Match(Path(path))
        steps = _steps(name)
        if is_address(written) or (address and len(steps) > 1):
            for spelling in dict.fromkeys((steps[-1], uploaded_as(steps[-1]))):
                if found := self._by_name.get(spelling) or self._by_loose_key.get(loose_key(spelling)):
                    depths = {path: _common_ending(folders, steps[:-1]) for folders, path in found}
                    best = [path for _folders, path in found if depths[path] == max(depths.values())]
                    return _Match(_choose_photo(best, name, split), steps)
            cause = _("“{name}” is an address, which is never fetched, and no photo in {root} has its name")
            raise MissingPhotoError(cause.format(name=written.strip(), root=self.root))
        if _FOREIGN.match(name):
            return self._match_moved(steps, name, split)
        if paths := self._below(self._by_name.get(steps[-1], []), steps[:-1]):
            return _Match(_choose_photo(paths, name, split))
        if paths := self._below(self._by_loose_key.get(loose_key(uploaded_as(steps[-1])), []), steps[:-1]):
            return _Match(_choose_photo(paths, name, split), steps)
        if re.fullmatch(r"\d[.,]\d+E\+\d+", name):
            raise RowError(_("A spreadsheet has rounded the name “{name}”", name=name))
        raise self._missing(name)

    def _below(self, found: list[tuple[_Steps, Path]], wanted: _Steps) -> list[Path]:
        """Returns the photos in the wanted folders: dress/1.jpg finds neither skirt/1.jpg nor ./1.jpg."""
        top = _steps(self.root.name)
        return [
            path
            for folders, path in found
            if _common_ending(top + folders, wanted) >= min(len(wanted), len(folders) + 1)
        ]

    def _match_moved(self, steps: _Steps, name: str, split: str) -> _Match:
        """Returns the photo whose whole path within the dataset ends this one."""
        by_depth = defaultdict(list)
        for folders, path in self._by_name.get(steps[-1], ()):
            depth = _common_ending(folders, steps[:-1])
            if depth == len(steps) - 1 or PHOTO_FOLDERS.issuperset(folders[: len(folders) - depth]):
                by_depth[depth].append(path)
        if not by_depth:
            raise self._missing(name)
        return _Match(_choose_photo(by_depth[max(by_depth)], name, split), steps, steps[: -max(by_depth) - 1])

    def _old_roots(self, names: list[str], matches: dict[tuple[str, str], _Match]) -> set[_Steps]:
        """Returns the folders that the dataset has moved from. One namesake proves no move."""
        votes = Counter(match.old_root for match in matches.values() if match.old_root is not None)
        if not votes:
            return set()
        named = [_steps(plain_name(name)) for name in names if name.strip()]
        present = [_steps(plain_name(key[0])) for key, match in matches.items() if not match.meant]
        loose = [(key[0], match.meant, match.old_root) for key, match in matches.items() if match.meant]
        in_folders = {root for _name, steps, root in loose if len(steps) > len(root or ()) + 1}
        root_name = _steps(self.root.name) if self.root.name.lower() not in GENERIC_NAMES else None
        # Where a photo's folder is still there, the photo is likelier to have been deleted.
        stayed = {root for name, _meant, root in loose if _has_folder(name)}
        roots = {
            root
            for root, count in votes.most_common(10)
            if not any(steps[: len(root)] == root for steps in present if root)
            and (count >= _FEWEST_TO_PROVE_A_MOVE or root not in stayed)
            and (
                2 * count > len(named)
                or root[-1:] == root_name
                or (root in in_folders and all(steps[: len(root)] == root for steps in named))
            )
        }
        if roots:
            note = _("The photos are not where the labels say, so those in {root} are taken.", root=self.root)
            self.notes.append(note)
        return roots

    def _missing(self, name: str) -> RowError:
        return MissingPhotoError(_("There is no photo “{name}” in {root}", name=name, root=self.root))

    @cached_property
    def _photos(self) -> list[Path]:
        return find_photos(self.root) if self.root.is_dir() else []

    @cached_property
    def _by_name(self) -> _Index:
        index, depth = defaultdict(list), len(self.root.parts)
        for path in self._photos:
            *folders, name = map(fold_name, path.parts[depth:])
            for key in {name, name.rpartition(".")[0] or name}:
                index[key].append((tuple(folders), path))
        return index

    @cached_property
    def _by_product(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for path in self._photos:
            starts = {path.stem[: gap.start()] for gap in re.finditer(r"[ _.-]", path.stem)}
            if not MASK_WORDS.intersection(words_of(f"{path.parent.name} {path.stem}")):
                for code in filter(_is_product_code, starts | {path.parent.name}):
                    index[loose_key(fold_name(code))].append(path)
        return {code: list(dict.fromkeys(paths)) for code, paths in index.items()}

    @cached_property
    def _by_loose_key(self) -> _Index:
        index: _Index = defaultdict(list)
        for name, photos in self._by_name.items():
            index[loose_key(fold_name(unquote(name)))] += photos  # A download may keep its address's %20.
        return index


def _is_product_code(text: str) -> bool:
    return len(text) > 3 and bool(re.search(r"\d\d", text))


def _choose_photo(paths: list[Path], name: str, split: str) -> Path:
    """Returns the one of several namesakes that is no mask and lies in the split, or else raises RowError."""
    if len(paths) == 1:
        return paths[0]
    paths = [path for path in paths if not MASK_WORDS.intersection(words_of(path.parent.name))] or paths
    paths = [path for path in paths if split and split_in_name(path.parent) == split] or paths
    if not all(filecmp.cmp(paths[0], other, shallow=False) for other in paths[1:]):
        cause = _("“{name}” could be any of {count} photos, so it needs its folder and extension")
        raise RowError(cause.format(name=name, count=len(paths)))
    return min(paths, key=lambda path: len(path.parts))  # Copies, such as an export's, lie deeper.


def _has_folder(name: str) -> bool:
    with suppress(OSError):
        return (folder := Path(name).parent).is_absolute() and folder != folder.parent and folder.is_dir()
    return False


def _without_generic(folders: _Steps) -> list[str]:
    return [folder for folder in folders if folder not in GENERIC_NAMES]


def _common_ending(first: _Steps, second: _Steps) -> int:
    """Returns the number of steps that both paths end in."""
    pairs = enumerate(zip(reversed(first), reversed(second), strict=False))
    return next((count for count, (a, b) in pairs if a != b), min(len(first), len(second)))


def _steps(name: str) -> _Steps:
    return tuple(step for step in fold_name(name).split("/") if step not in ("", ".", "..")) or ("",)
