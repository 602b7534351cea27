"""A virtual environment that holds this checkout, and remembers what was installed into it."""

import contextlib
import hashlib
import json
import os
import runpy
import subprocess
import sys
import tomllib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NoReturn

ROOT = Path(__file__).resolve().parent.parent


class SetupError(Exception):
    """The message is one plain sentence that names the cause and the remedy."""


def say(text: str) -> None:
    """Prints on stderr, since stdout belongs to the app's --json."""
    print(text, file=sys.stderr, flush=True)


def run_script(main: Callable[[list[str]], int]) -> NoReturn:
    try:
        sys.exit(main(sys.argv[1:]))
    except (SetupError, OSError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)


class Environment:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
        self._stamp = folder / "fashion-browser.json"

    def has(self, extras: Iterable[str]) -> bool:
        with contextlib.suppress(OSError, ValueError, KeyError):
            stamp = json.loads(self._stamp.read_bytes())
            return (
                self.python.exists()
                and stamp["project"] == _fingerprint()
                and set(extras) <= set(stamp["extras"])
            )
        return False

    def install(self, extras: Iterable[str]) -> None:
        """Installs the checkout with these extras, and with those of earlier installs."""
        wanted = set(extras)
        with contextlib.suppress(OSError, ValueError, KeyError):
            wanted.update(json.loads(self._stamp.read_bytes())["extras"])
        if not self._has_pip():
            self._create()
        if not self._has_pip():  # Made by a Python that has since gone.
            self._create("--clear")
        say(f"Installing Fashion Browser into {self.folder}. This happens once, and takes a few minutes.")
        target = f".[{','.join(sorted(wanted))}]" if wanted else "."
        pip = [str(self.python), "-m", "pip", "--disable-pip-version-check", "install"]
        if "test" in wanted:  # Compiling all of PyTorch and Ray takes minutes, and the tests import little.
            pip.append("--no-compile")
        smaller = _cpu_build_arguments() if "train" in wanted else []
        if smaller and subprocess.call([*pip, *smaller], stdout=sys.stderr):
            say("PyTorch's small build can't be reached, so the usual one is installed: about 3 GB.")
        # An older release with a wheel is better than a newer one that would have to be compiled.
        if subprocess.call([*pip, "--prefer-binary", "--editable", target], cwd=ROOT, stdout=sys.stderr):
            raise SetupError(
                "The install failed, for the reason that pip gives above; "
                "check the network and the free disk space, then run this command again."
            )
        self._stamp.write_text(json.dumps({"project": _fingerprint(), "extras": sorted(wanted)}), "utf-8")

    def _has_pip(self) -> bool:
        command = [str(self.python), "-m", "pip", "--version"]
        return self.python.exists() and subprocess.run(command, capture_output=True).returncode == 0

    def _create(self, *options: str) -> None:
        if subprocess.call([sys.executable, "-m", "venv", *options, self.folder], stdout=sys.stderr):
            raise SetupError(
                f"Python could not make {self.folder}; check that the folder can be written to, "
                "and on Debian or Ubuntu run “sudo apt-get install python3-venv”."
            )


def project() -> dict:
    return tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]


def _cpu_build_arguments() -> list[str]:
    if not (requirements := project().get("optional-dependencies", {}).get("train")):
        return []
    module = runpy.run_path(str(ROOT / "fashion_browser" / "jobs" / "torch_build.py"))
    return module["cpu_build_arguments"](requirements)


def _fingerprint() -> str:
    """Returns a hash that changes when the checkout moves or asks for other packages."""
    needs = [str(ROOT), *(project().get(key) for key in ("dependencies", "optional-dependencies", "scripts"))]
    return hashlib.sha256(json.dumps(needs).encode()).hexdigest()
