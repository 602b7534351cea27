"""What Qt and `venv` need from a Linux distribution, which pip can't bring."""

import ctypes
import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from environment import say


class Package(NamedTuple):
    """A package's name for each package manager, or "" where it comes with the system."""

    apt: str
    pacman: str
    dnf: str
    zypper: str


# Each library's package for apt and for pacman. dnf and zypper find a package by the library's own name.
_LIBRARIES = {
    "libEGL.so.1": ("libegl1", "libglvnd"),
    "libGL.so.1": ("libgl1", "libglvnd"),
    "libX11-xcb.so.1": ("libx11-xcb1", "libx11"),
    "libbrotlidec.so.1": ("libbrotli1", "brotli"),
    "libdbus-1.so.3": ("libdbus-1-3", "dbus"),
    "libfontconfig.so.1": ("libfontconfig1", "fontconfig"),
    "libglib-2.0.so.0": ("libglib2.0-0", "glib2"),
    "libgssapi_krb5.so.2": ("libgssapi-krb5-2", "krb5"),
    "libxcb-cursor.so.0": ("libxcb-cursor0", "xcb-util-cursor"),
    "libxcb-icccm.so.4": ("libxcb-icccm4", "xcb-util-wm"),
    "libxcb-image.so.0": ("libxcb-image0", "xcb-util-image"),
    "libxcb-keysyms.so.1": ("libxcb-keysyms1", "xcb-util-keysyms"),
    "libxcb-randr.so.0": ("libxcb-randr0", "libxcb"),
    "libxcb-render-util.so.0": ("libxcb-render-util0", "xcb-util-renderutil"),
    "libxcb-shape.so.0": ("libxcb-shape0", "libxcb"),
    "libxcb-sync.so.1": ("libxcb-sync1", "libxcb"),
    "libxcb-xfixes.so.0": ("libxcb-xfixes0", "libxcb"),
    "libxkbcommon-x11.so.0": ("libxkbcommon-x11-0", "libxkbcommon-x11"),
    "libzstd.so.1": ("libzstd1", "zstd"),
}
_FONT = Package("fonts-dejavu-core", "ttf-dejavu", "dejavu-sans-fonts", "dejavu-fonts")
_FONT_FOLDERS = ("/usr/share/fonts", "/usr/local/share/fonts", "~/.local/share/fonts", "~/.fonts")
_EXIFTOOL = Package("libimage-exiftool-perl", "perl-image-exiftool", "perl-Image-ExifTool", "exiftool")
_VENV = Package(f"python3.{sys.version_info.minor}-venv", "", "", "")
_INSTALL = {
    "apt": (("apt-get", "update"), ("apt-get", "install", "-y", "--no-install-recommends")),
    "dnf": ((), ("dnf", "install", "-y")),
    "zypper": ((), ("zypper", "--non-interactive", "install")),
    "pacman": ((), ("pacman", "-S", "--needed", "--noconfirm")),
}


def missing_packages(*, testing: bool = False) -> list[Package]:
    missing = [
        Package(apt, pacman, *[f"{library}()(64bit)"] * 2)
        for library, (apt, pacman) in _LIBRARIES.items()
        if not _loads(library)
    ]
    if not any(any(Path(folder).expanduser().rglob("*.[ot]t[fc]")) for folder in _FONT_FOLDERS):
        missing.append(_FONT)
    if not importlib.util.find_spec("ensurepip"):
        missing.append(_VENV)
    if testing and not shutil.which("exiftool"):  # It reads the exported tags back.
        missing.append(_EXIFTOOL)
    return missing


def offer(packages: list[Package]) -> None:
    """Installs the packages as root or with the user's consent, and otherwise prints how.

    It never stops the start, since the command line works without them.
    """
    manager = next((name for name, (_, install) in _INSTALL.items() if shutil.which(install[0])), None)
    names = sorted({getattr(package, manager or "apt") for package in packages} - {""})
    if not names:
        return
    if manager is None:
        say(f"The window needs your system's packages for what Debian calls {', '.join(names)}.")
        return
    root = sys.platform != "win32" and os.geteuid() == 0
    refresh, install = _INSTALL[manager]
    commands = [[*(() if root else ("sudo",)), *words] for words in (refresh, (*install, *names)) if words]
    say("Fashion Browser needs system packages, which this command installs:")
    say("    " + " && ".join(map(shlex.join, commands)))
    if root or _agrees():
        quietly = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
        # One unreachable source fails a refresh, yet the install may well succeed.
        statuses = [subprocess.call(command, stdout=sys.stderr, env=quietly) for command in commands]
        if statuses[-1]:
            say("They could not be installed, so the window may not open until the command above succeeds.")


def _agrees() -> bool:
    if not (sys.stdin and sys.stdin.isatty() and shutil.which("sudo")):
        return False
    say("Run it now? [y/N]")
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True
