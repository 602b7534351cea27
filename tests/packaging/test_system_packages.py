import importlib
import io
import os
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux needs system packages.")
INSTALL = "apt-get install -y --no-install-recommends libxcb-cursor0"


@pytest.fixture
def offer_cursor(scripts, tmp_path, monkeypatch):
    """Offers one library on a system whose only programs are logging stand-ins; returns what they ran."""
    module = importlib.import_module("system_packages")
    monkeypatch.setattr(module, "_loads", lambda library: library != "libxcb-cursor.so.0")
    monkeypatch.setenv("PATH", str(tmp_path))
    log = tmp_path / "log"
    log.touch()

    def offer(manager="apt-get", user=1000, typed=None):
        for program in (manager, "sudo"):
            (tmp_path / program).write_text(f'#!/bin/sh\necho {program} "$@" >> "{log}"\n')
            (tmp_path / program).chmod(0o755)
        stdin = io.StringIO(typed)
        stdin.isatty = lambda: typed is not None
        monkeypatch.setattr(sys, "stdin", stdin)
        monkeypatch.setattr(os, "geteuid", lambda: user)
        module.offer([package for package in module.missing_packages() if package.apt.startswith("lib")])
        return log.read_text().splitlines()

    return offer


def test_root_installs_without_asking(offer_cursor):
    assert offer_cursor(user=0) == ["apt-get update", INSTALL]


def test_a_user_who_agrees_installs_through_sudo(offer_cursor):
    assert offer_cursor(typed="Y\n") == ["sudo apt-get update", f"sudo {INSTALL}"]


@pytest.mark.parametrize("typed", [None, "\n", "n\n"])
def test_without_consent_the_command_is_only_printed(offer_cursor, capsys, typed):
    assert offer_cursor(typed=typed) == []
    assert f"sudo apt-get update && sudo {INSTALL}\n" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("manager", "command"),
    [
        ("dnf", "sudo dnf install -y 'libxcb-cursor.so.0()(64bit)'"),
        ("pacman", "sudo pacman -S --needed --noconfirm xcb-util-cursor"),
        ("unknown", "what Debian calls libxcb-cursor0"),
    ],
)
def test_other_distributions_get_their_own_command(offer_cursor, capsys, manager, command):
    offer_cursor(manager)
    assert command in capsys.readouterr().err
