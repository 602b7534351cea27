"""What passes between the program and the desktop round it."""

import os
import subprocess
import sys

import pytest

from fashion_browser.ui.dialogs import reveal


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has these variables")
def test_a_bundle_keeps_its_libraries_from_the_file_manager(qtbot, tmp_path, monkeypatch):
    (opener := tmp_path / "xdg-open").write_text(
        '#!/bin/sh\necho "$LD_LIBRARY_PATH,$QT_PLUGIN_PATH,$1" > "$0.seen"'
    )
    opener.chmod(0o755)
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    bundle = {"LD_LIBRARY_PATH": "/bundle", "LD_LIBRARY_PATH_ORIG": "/theirs", "QT_PLUGIN_PATH": "/bundle"}
    for name, value in {**bundle, "PATH": str(tmp_path)}.items():
        monkeypatch.setenv(name, value)
    reveal(tmp_path / "dress.jpg")
    seen = tmp_path / "xdg-open.seen"
    qtbot.waitUntil(
        lambda: seen.exists() and seen.read_text() == f"/theirs,,{tmp_path.as_uri()}\n", timeout=30_000
    )


def test_what_macos_says_was_dropped_on_the_icon_is_passed_on():
    script = """
from fashion_browser.ui.app import application
from PySide6.QtGui import QFileOpenEvent
app = application("offscreen")
app.path_opened.connect(lambda path: print(path.name))
app.sendEvent(app, QFileOpenEvent("looks/dress.jpg"))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=os.environ)
    assert done.stdout == "dress.jpg\n", done.stderr
