import json
import subprocess
import sys

from fashion_browser.inference.model import Model


def test_two_processes_fine_tune_one_model(demo_dataset, tmp_path):
    launcher = [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node",
        "2",
        "--standalone",
        "--local-addr",
        "127.0.0.1",
    ]
    command = ["-m", "fashion_browser", "train", demo_dataset.source, "--out", tmp_path / "model", "--json"]
    options = ["--backbone", "tiny", "--fine-tune", "--epochs", "3"]
    done = subprocess.run([sys.executable, *launcher, *command, *options], capture_output=True, timeout=600)

    assert done.returncode == 0, done.stderr.decode()
    events = [json.loads(line) for line in done.stdout.splitlines()]
    losses = [event["loss"] for event in events if event["event"] == "epoch"]
    assert len(losses) == 3
    assert losses[-1] < losses[0]
    assert any("in 2 processes" in event.get("message", "") for event in events)
    assert Model(tmp_path / "model").card.training.fine_tuned
