"""On a real Ray cluster of two nodes, each with a home of its own."""

import secrets
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from types import SimpleNamespace

import psutil
import pytest

from fashion_browser.library.library import Library
from tests.cli.process import run
from tests.cluster import servers
from tests.library.helpers import blotches, garment, paths_of, put

pytestmark = pytest.mark.skipif(
    not find_spec("ray") or sys.platform == "win32", reason="Ray has no clusters on this system."
)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    port, homes = servers.free_port(), [tmp_path_factory.mktemp("node") for _ in range(2)]
    with ExitStack() as stack:
        # A socket's path has to be short.
        sockets = stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True))
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        patch.setenv("RAY_AUTH_MODE", "token")
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())
        nodes = []
        for role, home in zip(("head", "worker"), homes, strict=True):
            nodes.append(servers.ray_node(role, port, sockets, home))
            stack.callback(nodes[-1].kill)
        yield SimpleNamespace(address=f"{servers.LOOPBACK}:{port}", nodes=nodes, homes=homes)


def workers_of(cluster):
    for process in (own for node in cluster.nodes for own in node.family()):
        with suppress(psutil.NoSuchProcess):
            if "".join(process.cmdline()).startswith(("ray::analyse", "ray::IDLE")):
                yield process


def index_while(happening, cluster, model, folder, *, after):
    """The command stands still while something happens, once so many photos are done."""
    options = "--library", folder / "library", "--model", model.folder, "--json"
    before = set(psutil.Process().children())
    with ThreadPoolExecutor(1) as beside:
        indexing = beside.submit(run, "index", folder / "photos", "--cluster", cluster.address, *options)
        started = servers.wait_until(lambda: indexing.done() or set(psutil.Process().children()) - before)
        servers.wait_until(
            lambda: indexing.done() or len(list(folder.glob("library/thumbnails/*/*"))) >= after
        )
        assert not indexing.done(), indexing.result()
        (command,) = started
        command.suspend()
        try:
            happening(command)
        finally:
            command.resume()
        return indexing.result()


def stored(library):
    rows = library.features.rows
    return [
        (
            record.path,
            record.category,
            library.photos.thumbnail(record.id),
            own.vector.tobytes(),
            own.details(),
        )
        for record in library.photos.records(library.photos.ids())
        for own in [rows.get(library.model, record.content_hash).features]
    ]


def test_a_killed_worker_loses_nothing_and_results_are_a_local_runs(cluster, tiny_model, tmp_path):
    for seed in range(100):
        put(tmp_path / "photos" / f"{seed}.bmp", blotches(seed))
    put(tmp_path / "photos" / "0 cut off.jpg", garment(0)[:700])

    def kill_workers(command):
        listening = {own.laddr.ip for own in command.net_connections() if own.status == psutil.CONN_LISTEN}
        listening |= {host for node in cluster.nodes for host, _port in node.listening()}
        assert {host.removeprefix("::ffff:") for host in listening} == {servers.LOOPBACK}
        assert len([worker.kill() for worker in workers_of(cluster)]) > 0

    outcome = index_while(kill_workers, cluster, tiny_model, tmp_path, after=3)
    assert len(outcome.out.splitlines()) == 1, outcome
    (report,) = outcome.lines
    assert any(list(home.glob("cache/cluster/*/card.json")) for home in cluster.homes)
    with (
        Library(tmp_path / "library", tiny_model) as remote,
        Library(tmp_path / "local", tiny_model) as local,
    ):
        assert local.index([tmp_path / "photos"]).to_json().items() <= report.items()
        assert (report["added"], len(report["failed"])) == (100, 1)
        assert stored(remote) == stored(local)


def test_a_lost_cluster_keeps_what_was_done(cluster, tiny_model, tmp_path):
    """It ends the cluster, so it comes after the others that use it."""
    for seed in range(120):
        put(tmp_path / "photos" / f"{seed}.bmp", blotches(seed))

    def kill_head(command):
        for worker in workers_of(cluster):
            worker.suspend()
        next(own for own in cluster.nodes[0].family() if own.name() == "gcs_server").kill()

    lost = index_while(kill_head, cluster, tiny_model, tmp_path, after=20)
    assert lost.code == 1
    assert lost.err.splitlines()[-1].endswith("index again to go on."), lost
    with Library(tmp_path / "library", tiny_model) as library:
        report = library.index()
        assert (report.added + report.unchanged, report.failed, len(paths_of(library))) == (120, [], 120)
        assert 0 < report.unchanged < 120

    again = run(
        "index", "--cluster", cluster.address, "--library", library.folder, "--model", tiny_model.folder
    )
    assert again.sentence.startswith("No cluster answers")


def test_the_default_imports_none_of_the_extra():
    modules = "cli.library", "cli.search", "ui.window"
    program = f"import sys, {', '.join(f'fashion_browser.{name}' for name in modules)}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"ray", "pymilvus", "keyring", "grpc"}.intersection(loaded)
