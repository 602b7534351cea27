"""Fetching a photo that iCloud, OneDrive or Dropbox keeps only in the cloud."""

import subprocess
import sys
import time
from pathlib import Path

from fashion_browser.files import sha256_of
from fashion_browser.translation import _

_WAIT_SECONDS = 120


def download(path: Path) -> str | None:
    """Returns why it failed. Reading a placeholder makes its service fetch it."""
    try:
        if sys.platform == "darwin" and not path.exists():  # Before macOS 14, a hidden stub stands for it.
            subprocess.run(["/usr/bin/brctl", "download", path.absolute()], capture_output=True, check=False)
            deadline = time.monotonic() + _WAIT_SECONDS
            while not path.exists() and time.monotonic() < deadline:
                time.sleep(0.2)
        sha256_of(path)
    except OSError:
        return _(
            "This photo couldn't be downloaded; check that you are online and that its cloud's app runs."
        )
    return None
