"""Makes files behave as they would on macOS or Windows."""

import os
import sys
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import Mock

from fashion_browser.files import fold_name


def ignore_case(monkeypatch, top):
    """Below `top`, files are found under any case or Unicode form of their names."""
    if sys.platform == "darwin":
        return
    listdir = os.listdir

    def respelt(path):
        if isinstance(path, int) or not Path(os.fsdecode(path)).is_relative_to(top):
            return path
        found = top
        for name in Path(os.fsdecode(path)).relative_to(top).parts:
            try:
                found /= {fold_name(listed): listed for listed in listdir(found)}.get(fold_name(name), name)
            except OSError:
                found /= name
        return os.fsencode(found) if isinstance(path, bytes) else found

    for name in ("stat", "lstat", "listdir", "scandir"):
        real = getattr(os, name)
        monkeypatch.setattr(os, name, lambda path, real=real, **options: real(respelt(path), **options))


def set_flags(monkeypatch, flags_by_name):
    """The status of each of these names gains fields, such as Windows' `st_file_attributes`."""
    scandir, lstat = os.scandir, os.lstat

    def flagged(name, status):
        if name not in flags_by_name:
            return status
        fields = {field: getattr(status, field) for field in dir(status) if field.startswith("st_")}
        return Mock(spec=[], **fields | flags_by_name[name])

    class Listing(nullcontext):
        def close(self):
            pass

    class Entry:
        def __init__(self, entry):
            self._entry = entry

        def __getattr__(self, name):
            return getattr(self._entry, name)

        def __fspath__(self):
            return self._entry.path

        def stat(self, **options):
            return flagged(self.name, self._entry.stat(**options))

    monkeypatch.setattr(os, "scandir", lambda path: Listing(map(Entry, list(scandir(path)))))
    monkeypatch.setattr(os, "lstat", lambda path, **more: flagged(Path(path).name, lstat(path, **more)))
