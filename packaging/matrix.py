"""Resolves the app's dependencies for each system, from wheels alone, and compares that with platforms.py.

It needs `uv` on the path, and installs nothing.
"""

import itertools
import os
import subprocess

from environment import project, run_script
from platforms import System, why_unsupported

_PYTHONS = ((3, 11), (3, 12), (3, 13), (3, 14), (3, 15))
# Older releases refuse these Pythons by an upper bound, which pip heeds and uv doesn't.
_QT_FOR_NEW_PYTHONS = "PySide6-Essentials>=6.10; python_version >= '3.14'"
_VERSIONS = {"linux": ((2, 28), (2, 31), (2, 39)), "darwin": ((12, 0), (13, 0), (14, 0)), "win32": ((),)}


def resolves(system: System, requirements: list[str]) -> bool:
    version = [str(part) for part in system.version]
    kernel = {
        "linux": "_".join(["manylinux", *version]),
        "darwin": "apple-darwin",
        "win32": "pc-windows-msvc",
    }
    target = f"{system.processor.replace('arm64', 'aarch64')}-{kernel[system.name]}"
    command = ["uv", "pip", "compile", "-", "--only-binary=:all:"]
    command += [f"--python-platform={target}", "--python-version={}.{}".format(*system.python)]
    environment = os.environ | {"MACOSX_DEPLOYMENT_TARGET": ".".join(version)}
    listed = "\n".join([*requirements, _QT_FOR_NEW_PYTHONS]).encode()
    return subprocess.run(command, input=listed, env=environment, capture_output=True).returncode == 0


def main(arguments: list[str]) -> int:
    wrong, needs = 0, project()["dependencies"]
    for name, versions in _VERSIONS.items():
        for processor, version, python in itertools.product(("x86_64", "arm64"), versions, _PYTHONS):
            system = System(name, processor, version, python)
            found, stated = resolves(system, needs), why_unsupported(system) is None
            wrong += found != stated
            print(*system, "yes" if found else "no", "NOT AS STATED" * (found != stated), flush=True)
    return 1 if wrong else 0


if __name__ == "__main__":
    run_script(main)
