"""A trainer's ways of ending, played by short scripts."""

import sys
import time
from contextlib import suppress

import psutil
import pytest

from fashion_browser.errors import CancelledError, TrainingError
from fashion_browser.jobs import run as run_module
from fashion_browser.jobs.job import Note
from fashion_browser.jobs.run import JobRunner, discard_work, locked_folder, new_job, resumable_job, write_job

FINISH = """print('{"event": "finished", "out": "x", "stopped": true}')"""


@pytest.fixture
def train(tmp_path, monkeypatch):
    def train(script, react=lambda run, event: None):
        monkeypatch.setattr(run_module, "require_trainer", lambda task: [sys.executable, "-c", script])
        run = JobRunner()
        return run.train(new_job(tmp_path), lambda event: react(run, event))

    return train


@pytest.mark.parametrize(
    ("script", "explanation"),
    [
        ("raise MemoryError", "ran out of memory"),
        ("raise OSError(28, 'No space left on device')", "disk is full"),
        ("import absent", "is missing"),
        ("raise SystemExit(3)", "crashed.*trainer.log"),
        ("pass", "crashed"),
        ("""print('{"event": "failed", "message": "Training diverged."}')""", "^Training diverged.$"),
    ],
)
def test_a_failure_gets_a_plain_explanation(train, script, explanation):
    with pytest.raises(TrainingError, match=explanation):
        train(script)


def test_stray_output_is_a_note_and_a_stop_closes_the_trainers_input(train):
    def stop(run, event):
        if event == Note(message="A library's chatter"):
            run.stop()

    assert train(f"""import sys; print("A library's chatter"); sys.stdin.read(); {FINISH}""", stop).stopped


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no process groups to end.")
def test_a_kill_takes_the_trainers_own_children_too(train):
    children = []

    def kill(run, event):
        children.append(psutil.Process(int(event.message)))
        run.kill()

    with pytest.raises(CancelledError):
        train(
            "import subprocess as s; child = s.Popen(['sleep', '600']); print(child.pid); child.wait()", kill
        )
    deadline = time.monotonic() + 30
    with suppress(psutil.NoSuchProcess):
        while children[0].status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.02)


def test_a_folder_takes_one_run_at_a_time(tmp_path):
    with locked_folder(tmp_path), pytest.raises(TrainingError, match="Another run"), locked_folder(tmp_path):
        pass
    with locked_folder(tmp_path):
        pass
    assert not list(tmp_path.iterdir())


def test_a_moved_run_can_be_resumed(tmp_path):
    job = new_job(tmp_path / "here", seed=7)
    write_job(job)
    assert resumable_job(job.out) is None
    job.dataset.touch()
    resumed = resumable_job(job.out.rename(tmp_path / "there"))
    assert resumed.resume and resumed.seed == 7 and resumed.dataset.exists()


def test_a_users_own_folder_called_work_is_never_cleared(tmp_path):
    (tmp_path / "work").mkdir()
    (tmp_path / "work" / "sketch.psd").touch()
    with pytest.raises(TrainingError, match="no training run wrote"):
        discard_work(tmp_path)
    assert (tmp_path / "work" / "sketch.psd").exists()
