"""Runs `fashion-browser` as a user would: in a process of its own."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass

PROGRAM = [sys.executable, "-m", "fashion_browser"]


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def sentence(self):
        """The failure's one line."""
        assert self.code == 1, self
        (line,) = self.err.splitlines()
        assert line.endswith(".")
        return line


def run(*arguments, cwd=None, **environment):
    done = subprocess.run(
        [*PROGRAM, *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        cwd=cwd,
        env={**os.environ, "PYTHONIOENCODING": "utf-8", **environment},
        timeout=600,
    )
    return Outcome(done.returncode, done.stdout, done.stderr)
