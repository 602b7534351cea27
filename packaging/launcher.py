"""What run.py does once it knows that Python is new enough."""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

from environment import ROOT, Environment, SetupError, say
from platforms import this_system, why_unsupported
from system_packages import missing_packages, offer

_WITH_TRAINING = "--with-training"
_CHECKS = {
    "linter": ["-m", "ruff", "check", "."],
    "formatting": ["-m", "ruff", "format", "--check", "."],
    "types": ["-m", "mypy"],
    "import rules": ["-c", "from importlinter.cli import lint_imports_command as check; check()"],
}
# Two processes, since torch and FAISS crash together on macOS.
_TRAINER_TESTS = {"the trainer's tests": ["-m", "pytest", "tests/training"]}
_APP_TESTS = ["--ignore=tests/training", "--numprocesses=2", "--dist=loadfile"]


def main(arguments: list[str]) -> int:
    extras = ["train"] if _WITH_TRAINING in arguments else []
    arguments = [word for word in arguments if word != _WITH_TRAINING]
    testing = arguments[:1] == ["test"]
    if testing:
        extras = ["cluster", "test", "train"]
    environment = Environment(ROOT / ".venv")
    installed = environment.has(extras)
    has_display = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    if not installed and (reason := why_unsupported(this_system(), training="train" in extras)):
        raise SetupError(reason)
    if sys.platform == "linux" and (testing or has_display or not installed):
        offer(missing_packages(testing=testing))
    if not installed:
        environment.install(extras)
    # pip leaves the checkout uncompiled, and without saved bytecode every start takes twice as long.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    python = str(environment.python)
    return _check(python, arguments[1:]) if testing else _start(python, arguments)


def _start(python: str, arguments: list[str]) -> int:
    # -P: a folder of photos may hold a .py file named like a library.
    command = [python, "-P", "-m", "fashion_browser", *arguments]
    if os.name == "posix":
        os.execv(python, command)  # Signals then reach the app itself.
    return subprocess.call(command)


def _check(python: str, pytest_arguments: list[str]) -> int:
    """Runs every check, so that one run shows every failure. The others run beside the app's tests."""
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # Or each process's threads spin on the others' cores.
    checks = _CHECKS if pytest_arguments else _CHECKS | _TRAINER_TESTS

    def run_quietly(arguments: list[str]) -> subprocess.CompletedProcess[bytes]:
        return subprocess.run(
            [python, *arguments], cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )

    with tempfile.TemporaryDirectory() as shared, ThreadPoolExecutor(1) as beside:
        # The first process that needs the tiny model trains it there for all.
        os.environ.setdefault("FASHION_BROWSER_TEST_MODEL", f"{shared}/tiny")
        results = beside.map(run_quietly, checks.values())
        say("== tests")
        tests = [python, "-m", "pytest", *(pytest_arguments or _APP_TESTS)]
        failed = ["tests"] if subprocess.call(tests, cwd=ROOT) else []
        for name, result in zip(checks, results, strict=True):
            say(f"== {name}")
            sys.stdout.buffer.write(result.stdout)
            sys.stdout.flush()
            if result.returncode:
                failed.append(name)
    say(f"Failed: {', '.join(failed)}." if failed else "Every check passed.")
    return 1 if failed else 0
