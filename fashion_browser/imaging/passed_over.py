"""What a scan doesn't look into: hidden and system files, and other programs' previews of the same photos."""

from collections.abc import Collection

# All in lower case.
COMPANION_SUFFIXES = frozenset({".xmp", ".aae", ".thm", ".part", ".crdownload", ".tmp"})
_SYSTEM_NAMES = frozenset(
    {"$recycle.bin", "recycler", "system volume information", "lost+found", "__macosx"}
    | {"@eadir", "@recycle", "@recently-snapshot", "#recycle", "#snapshot", "thumbs.db", "desktop.ini"}
    | {"captureone"}  # A session's cache and settings, beside its photos.
)
_PREVIEW_FOLDERS = (".lrdata", ".lrcat-data", ".app")
# Packages of Apple's programs, Lightroom and Capture One. Only their originals are photos.
_PACKAGES = (
    ".photoslibrary",
    ".photolibrary",
    ".migratedphotolibrary",
    ".aplibrary",
    ".lrlibrary",
    ".cocatalog",
)
_ORIGINALS = ("originals", "masters")
_LIBRARY_STARTS = ("thumbnails", "indexes", "backups", "damaged-")
_LIBRARY_ENDS = (".sqlite", ".sqlite-wal", ".sqlite-shm", ".sqlite-journal", ".lock", ".suspect")


def is_passed_over(parent: str, name: str) -> bool:
    """By the names of a file or folder and of the folder that it lies in."""
    name = name.lower()
    if name.startswith(".") or name in _SYSTEM_NAMES or name.endswith(_PREVIEW_FOLDERS):
        return True
    return parent.lower().endswith(_PACKAGES) and name not in _ORIGINALS


def left_to_a_library(names: Collection[str]) -> set[str]:
    """A library's own files in a folder. Opening its databases would drop their locks."""
    return set(filter(is_library_name, names)) if "features.sqlite" in names else set()


def is_library_name(name: str) -> bool:
    return name.endswith(_LIBRARY_ENDS) or (name.startswith(_LIBRARY_STARTS) and "." not in name)
