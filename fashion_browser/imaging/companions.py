"""The files that belong to a photo: the RAW file of the same shot, XMP sidecars, and Eagle's record."""

import json
import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, OnErrorOmit

from fashion_browser.files import fold_name, summarise_listing
from fashion_browser.imaging.formats import RAW_SUFFIXES, is_placeholder

# What a camera saves beside its RAW file.
CAMERA_SUFFIXES = frozenset({".jpg", ".jpeg", ".heic", ".heif", ".hif"})
# Adobe's programs write into a DNG itself.
ADOBE_SIDECAR_SUFFIXES = RAW_SUFFIXES - {".dng"}
_SETTINGS_SUFFIXES = (".xmp", ".aae", ".thm", ".dop", ".pp3")
# The subfolders into which people sort the two files of each shot.
RAW_FOLDERS = {"raw", "raws", "raw files", "raw_files", "_raw", *(suffix[1:] for suffix in RAW_SUFFIXES)}
JPEG_FOLDERS = {"jpgs", "jpegs", *(suffix[1:] for suffix in CAMERA_SUFFIXES)}
EAGLE_RECORD = "metadata.json"


def split_name(name: str) -> tuple[str, str]:
    """Returns a file name's stem and suffix, both folded by `fold_name`."""
    stem, dot, suffix = fold_name(name).rpartition(".")
    return (stem, dot + suffix) if dot else (suffix, "")


class FolderListing:
    """The names in one folder, grouped for finding the files of one shot."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = list(names)

    @classmethod
    def of(cls, folder: Path) -> "FolderListing":
        return summarise_listing(folder, cls)

    @cached_property
    def sorting_folders(self) -> list[str]:
        return [name for name in self.names if is_sorting_folder(name)]

    @cached_property
    def _by_stem(self) -> dict[str, list[tuple[str, str]]]:
        groups: dict[str, list[tuple[str, str]]] = {}
        for name in self.names:
            stem, suffix = split_name(name)
            if suffix and suffix not in _SETTINGS_SUFFIXES:
                groups.setdefault(stem, []).append((name, suffix))
        return groups

    def with_stem(self, stem: str, suffixes: frozenset[str] | None = None) -> list[str]:
        """Returns the files with this folded stem and one of the suffixes, or any but a settings file's."""
        files = self._by_stem.get(stem, ())
        return [name for name, suffix in files if suffixes is None or suffix in suffixes]


def is_sorting_folder(name: str) -> bool:
    """Tells whether a folder's name, such as `RAW` or `JPG`, says that it holds one file of each shot."""
    return name.lower() in RAW_FOLDERS or name.lower() in JPEG_FOLDERS


def paired_folders(folder: Path, listing: FolderListing, wanted: set[str]) -> list[Path]:
    """Returns the other folders that may hold the rest of this one's shots.

    `wanted` is `RAW_FOLDERS` to find the RAW files of its JPEGs, and `JPEG_FOLDERS` for the reverse.
    """
    paired = [folder / name for name in listing.sorting_folders if name.lower() in wanted]
    if is_sorting_folder(folder.name) and folder.name.lower() not in wanted:
        siblings = FolderListing.of(folder.parent).sorting_folders
        paired += [folder.parent, *(folder.parent / name for name in siblings if name.lower() in wanted)]
    return paired


def _raw_files(photo: Path) -> list[Path]:
    """Returns the RAW files that a camera's JPEG stands for."""
    stem, suffix = split_name(photo.name)
    if suffix not in CAMERA_SUFFIXES:
        return []
    listing = FolderListing.of(photo.parent)
    files = [photo.with_name(name) for name in listing.with_stem(stem, RAW_SUFFIXES)]
    for folder in paired_folders(photo.parent, listing, RAW_FOLDERS):
        other = FolderListing.of(folder)
        # A RAW file elsewhere that has a JPEG right beside it belongs to that one.
        if not other.with_stem(stem, CAMERA_SUFFIXES):
            files += [folder / name for name in other.with_stem(stem, RAW_SUFFIXES)]
    return files


class Sidecar(NamedTuple):
    path: Path
    owner: Path  # The file that it describes, which is the photo or its RAW file.
    writable: bool  # False where another photo has a claim to it too.


def sidecars_of(photo: Path) -> list[Sidecar]:
    """Returns the sidecars that a photo has, and those that an export would create.

    darktable and digiKam look for `look.nef.xmp` and `look.jpg.xmp`. Lightroom looks only for a RAW file's,
    as `look.xmp`.
    """
    sidecars: dict[Path, Sidecar] = {}
    shot = [*_raw_files(photo), photo]
    for owner in shot:
        stem, suffix = split_name(owner.name)
        short = _xmp_path(owner, owner.stem)
        if suffix in ADOBE_SIDECAR_SUFFIXES or os.path.isfile(short):  # noqa: PTH113
            namesakes = {owner.with_name(name) for name in FolderListing.of(owner.parent).with_stem(stem)}
            others = {path.suffix.lower() for path in namesakes.difference(shot)}
            other_raw = others & ADOBE_SIDECAR_SUFFIXES
            if suffix in ADOBE_SIDECAR_SUFFIXES:
                sidecars.setdefault(short, Sidecar(short, owner, writable=not other_raw))
            elif suffix == ".dng" or not other_raw:
                sidecars.setdefault(short, Sidecar(short, owner, writable=not others))
        long = _xmp_path(owner, owner.name)
        sidecars[long] = Sidecar(long, owner, writable=True)
    return list(sidecars.values())


def _xmp_path(beside: Path, base: str) -> Path:
    lower, upper = beside.with_name(f"{base}.xmp"), beside.with_name(f"{base}.XMP")
    # Unlike `Path.is_file`, this accepts a name that its new suffix has made too long.
    return upper if os.path.isfile(upper) and not os.path.isfile(lower) else lower  # noqa: PTH113


class EagleItem(BaseModel):
    """What Eagle records about one picture, in the `ID.info` folder that holds it."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: str | None = None
    tags: Annotated[list[OnErrorOmit[str]], BeforeValidator(lambda tags: tags or [])] = []
    star: object = None
    annotation: Annotated[str, BeforeValidator(lambda text: str(text or ""))] = ""
    in_trash: bool | None = Field(default=None, alias="isDeleted")
    damaged: bool = False

    def is_thumbnail(self, name: str) -> bool:
        stem = split_name(name)[0]
        return stem.endswith("_thumbnail") and stem != fold_name(self.name or "")


def eagle_item(folder: Path) -> EagleItem | None:
    """Returns the Eagle item that a folder is, if any. One whose record can't be read is empty."""
    record = folder / EAGLE_RECORD
    if folder.suffix != ".info" or not (folder.parent.name == "images" or record.exists()):
        return None
    try:
        if not is_placeholder(record.stat()):
            return EagleItem.model_validate(json.loads(record.read_bytes()))
    except (OSError, ValueError):
        return EagleItem(damaged=True)
    return EagleItem()
