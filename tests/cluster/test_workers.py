"""Ray's failures, raised by a stand-in for Ray: no cluster is started or joined."""

import sys
from types import SimpleNamespace

import pytest

pytest.importorskip("ray")

from ray import exceptions

from fashion_browser.cluster.indexing import Workers
from fashion_browser.errors import ClusterError, PhotoError
from tests.library.helpers import garment, put

OBJECT = ("0" * 56, None, "")


def raised_in_task(error):
    return exceptions.RayTaskError("analyse", "traceback", error).as_instanceof_cause()


@pytest.fixture
def extract_with(tiny_model, tmp_path, monkeypatch):
    def extract(error):
        def fail(task, timeout):
            raise error

        task = SimpleNamespace(remote=lambda *arguments: None)
        ray = SimpleNamespace(
            cluster_resources=lambda: {"CPU": 1},
            remote=lambda **options: lambda _: task,
            put=len,
            get=fail,
            exceptions=exceptions,
        )
        monkeypatch.setitem(sys.modules, "ray", ray)
        head = SimpleNamespace(address="head", answers=lambda: True)
        Workers(head, tiny_model).extract(put(tmp_path / "photo.jpg", garment(0)))

    return extract


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (exceptions.WorkerCrashedError(), "stopped"),
        (exceptions.NodeDiedError("died"), "stopped"),
        (exceptions.ObjectLostError(*OBJECT), "stopped"),
        (raised_in_task(exceptions.ObjectFetchTimedOutError(*OBJECT)), "stopped"),
        (exceptions.OutOfMemoryError("killed"), "memory"),
        (exceptions.ObjectStoreFullError(), "memory"),
        (exceptions.OutOfDiskError(), "disk"),
        (raised_in_task(MemoryError()), "memory"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_workers_failure_costs_one_photo(extract_with, error, cause):
    with pytest.raises(PhotoError, match=cause):
        extract_with(error)


@pytest.mark.parametrize(
    "error",
    [exceptions.LocalRayletDiedError(), exceptions.OwnerDiedError(*OBJECT), raised_in_task(ImportError())],
    ids=lambda value: type(value).__name__,
)
def test_a_failure_that_every_photo_would_meet_ends_the_run(extract_with, error):
    with pytest.raises(ClusterError):
        extract_with(error)
