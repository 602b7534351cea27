"""The systems that every dependency has a wheel for. `python3 packaging/matrix.py` checks this list."""

import platform
import sys
from typing import NamedTuple

_NEWEST_PYTHON = (3, 14)  # ONNX Runtime comes last to each new one.
_OLDEST_MACOS = 13
_OLDEST_GLIBC = {"x86_64": (2, 28), "arm64": (2, 31)}
_GLIBC_FOR_NEWEST_QT = {"x86_64": (2, 34), "arm64": (2, 39)}
_PROCESSORS = {"x86_64": "x86_64", "amd64": "x86_64", "arm64": "arm64", "aarch64": "arm64"}


class System(NamedTuple):
    name: str  # As in sys.platform.
    processor: str
    version: tuple[int, ...]  # Of macOS, or of Linux's C library; empty where it isn't known.
    python: tuple[int, int]


def this_system() -> System:
    library, libc_version = platform.libc_ver()
    text = platform.mac_ver()[0] or (libc_version if library == "glibc" else "")
    version = tuple(int(part) for part in text.split(".")[:2] if part.isdecimal())
    if sys.platform == "darwin" and version == (10, 16):  # What any newer macOS tells an older program.
        version = ()
    # On Windows for ARM, a Python for Intel runs emulated, and takes Intel's wheels.
    machine = "amd64" if "(AMD64)" in sys.version else platform.machine().lower()
    return System(sys.platform, _PROCESSORS.get(machine, machine), version, sys.version_info[:2])


def why_unsupported(system: System, *, training: bool = False) -> str | None:
    name, processor, version, python = system
    if name not in ("linux", "darwin", "win32") or processor not in _OLDEST_GLIBC:
        return f"Fashion Browser runs on x86-64 and ARM64 Linux, macOS and Windows, not {processor} {name}."
    if name == "darwin" and version and version[0] < _OLDEST_MACOS:
        return f"Fashion Browser needs macOS {_OLDEST_MACOS} or later, as ONNX Runtime does; update macOS."
    if name == "linux" and version < (oldest := _OLDEST_GLIBC[processor]):
        return f"Fashion Browser needs glibc {_dotted(oldest)} or later, as Qt does; use a newer Linux."
    older_mac = name == "darwin" and (processor == "x86_64" or version[:1] == (_OLDEST_MACOS,))
    older_linux = name == "linux" and version < _GLIBC_FOR_NEWEST_QT[processor]
    if (name, processor) == ("win32", "arm64") and python < (3, 12):
        return "On Windows for ARM, Fashion Browser needs Python 3.12 or later; install one from python.org."
    if python > (newest := (3, 13) if older_mac or older_linux else _NEWEST_PYTHON):
        return (
            f"ONNX Runtime or Qt has no release for Python {_dotted(python)} on this system; "
            f"install Python {_dotted(newest)} beside it, and run this command with that."
        )
    if training and (older_mac or (name, processor) == ("win32", "arm64")):
        return (
            "PyTorch has no release for Intel Macs, macOS 13 or Windows on ARM, so this one can't train; "
            "leave out --with-training, and import a model that was trained on another."
        )
    return None


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))
