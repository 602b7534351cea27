"""Makes a folder behave as it would on macOS."""

import os
import sys
from pathlib import Path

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
