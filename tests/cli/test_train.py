import json
import signal
import subprocess
import sys

import psutil
import pytest

from fashion_browser.inference.model import Model
from tests.cli.process import PROGRAM, run


@pytest.fixture
def sheet(demo_dataset, tmp_path):
    """Categories alone: no landmarks and no split."""
    rows = [
        f"{path},{'Robe d’été' if at % 3 else 'Gilet'}" for at, path in enumerate(demo_dataset.paths[:40])
    ]
    (tmp_path / "mine.csv").write_text("\n".join(["path,label", *rows]), "utf-8")
    return tmp_path / "mine.csv"


@pytest.mark.skipif(sys.platform == "win32", reason="Ctrl+C can't be sent to one process there.")
def test_ctrl_c_keeps_a_model_and_resume_finishes_it(sheet, tiny_model, tmp_path):
    out = tmp_path / "model"
    arguments = ["train", sheet, "--out", out, "--model", tiny_model.folder, "--backbone", "tiny", "--json"]
    with subprocess.Popen([*PROGRAM, *arguments, "--epochs", "5000"], stdout=subprocess.PIPE) as command:
        events = []
        for line in command.stdout:
            events.append(json.loads(line))
            if events[-1].get("epoch") == 2:
                (trainer,) = psutil.Process(command.pid).children()
                command.send_signal(signal.SIGINT)
    assert command.returncode == 130 and not trainer.is_running()
    assert Model(out).features_key == tiny_model.features_key

    assert "another seed" in run(*arguments, "--resume", "--seed", 1).sentence
    reached = max(event.get("epoch", 0) for event in events)
    resumed = run(*arguments, "--resume", "--epochs", reached + 2)
    assert [line["epoch"] for line in resumed.lines if "epoch" in line] == [reached + 1, reached + 2]
    assert (resumed.code, resumed.lines[-1]["event"], resumed.lines[-1]["out"]) == (0, "finished", str(out))
    model = Model(out)
    assert (model.card.name, model.schema.categories) == ("mine", ("Gilet", "Robe d’été"))
    assert {path.name for path in out.iterdir()} == {"card.json", *model.card.files}


def test_a_run_that_cant_start_says_why(sheet, tiny_model, tmp_path):
    train = ["train", sheet, "--model", tiny_model.folder, "--backbone", "tiny", "--out"]
    assert "is a file" in run(*train, sheet).sentence
    assert "--force" in run(*train, tiny_model.folder).sentence
    assert "builds on" in run(*train, tiny_model.folder, "--force").sentence
    assert run(*train, tmp_path / "model", "--loss", "hinge").code == 2
