import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from fashion_browser import __version__
from fashion_browser.cli import photos
from fashion_browser.cli.main import COMMANDS, main
from fashion_browser.cli.output import print_json, print_table
from tests.cli.process import PROGRAM, run


def exit_of(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    return stop.value.code


def test_version_and_help_need_no_heavy_import():
    assert run("--version").out.split() == ["fashion-browser", __version__]
    shown = run("--help", PYTHONPROFILEIMPORTTIME="1", PYTHONPATH="")
    assert all(name in shown.out for name in COMMANDS)
    assert not any(heavy in shown.err for heavy in ("numpy", "PySide6", "onnxruntime"))


def test_stars_and_tags_import_none_of_a_models_libraries():
    shown = run("tags", "list", "--help", PYTHONPROFILEIMPORTTIME="1")
    assert "library.library" in shown.err
    assert not any(heavy in shown.err for heavy in ("inference.card", "onnxruntime", "scipy", "faiss"))


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(name, capsys):
    assert exit_of(name, "--help") == 0
    assert f"Usage: fashion-browser {name}" in capsys.readouterr().out


@pytest.mark.parametrize(
    "line",
    [
        "serach",
        "analyse a.jpg",
        "analyze",
        "analyze a.jpg --box 1,2,3",
        "analyze a.jpg --box 9,9,1,1",
        "analyze a.jpg --box 0,0,nan,5",
        "search",
        "search --text dress -k 0",
        "search --text dress --part collar",
        "search a.jpg --part pocket",
        "search a.jpg --colour-weight nan",
        "index --quickly",
        "benchmark everything",
    ],
)
def test_wrong_usage_is_exit_2(line, capsys):
    assert exit_of(*line.split()) == 2
    printed = capsys.readouterr()
    assert printed.err
    assert not printed.out


@pytest.mark.parametrize("error", [RuntimeError("a bug"), KeyboardInterrupt()])
def test_a_bug_is_logged_and_an_interrupt_is_quiet(error, monkeypatch, capsys):
    def fail(_):
        raise error

    monkeypatch.setattr(photos, "photo_paths", fail)
    code = exit_of("analyze", "a.jpg")
    if isinstance(error, KeyboardInterrupt):
        assert (code, capsys.readouterr().err) == (130, "")
    else:
        assert "RuntimeError: a bug" in Path(code.partition(" are in ")[2][:-1]).read_text()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows reports a closed pipe differently")
@pytest.mark.parametrize("arguments", [["--help"], ["index", "--help"]])
def test_a_closed_pipe_is_quiet(arguments):
    with subprocess.Popen([*PROGRAM, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_json_is_strict_whatever_it_holds(capsys):
    print_json(
        {"path": Path("caf\udce9.jpg"), "scores": np.array([0.5, np.nan], np.float32), "n": np.int64(3)}
    )
    line = capsys.readouterr().out
    assert line.isascii()
    assert json.loads(line) == {"path": "caf\udce9.jpg", "scores": [0.5, None], "n": 3}


def test_names_in_tables_stay_text(capsys):
    print_table(["Photo"], [["[bold]a[/b] :dress: \x1b[2J" + "x" * 300]])
    assert "[bold]a[/b] :dress: \ufffd[2J" + "x" * 300 in capsys.readouterr().out
