import hashlib
import random
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from huggingface_hub import constants

from fashion_browser.errors import CancelledError, ModelError
from fashion_browser.inference.siglip import weights
from fashion_browser.locations import BACKBONE_VARIABLE, CACHE_VARIABLE

CONTENTS = {weights.TOKENIZER: b"{}", weights.CHECKPOINT: random.Random(0).randbytes(3_500_000)}


class Hub(BaseHTTPRequestHandler):
    """`server.faults` says what goes wrong with each of the next transfers of the checkpoint."""

    def do_HEAD(self):
        self.answer(self.content())

    def do_GET(self):
        body = self.content()
        fault = self.server.faults.pop(0) if self.server.faults and len(body) > 2 else None
        self.answer(body)
        try:
            self.wfile.write({None: body, "corrupt": body[::-1], "cut": body[: len(body) // 2]}[fault])
        except ConnectionError:
            self.close_connection = True

    def content(self):
        self.server.requests.append(self.path)
        return CONTENTS[self.path.removeprefix(f"/{weights.REPOSITORY}/resolve/{weights.REVISION}/")]

    def answer(self, body):
        self.send_response(200)
        self.send_header("X-Repo-Commit", weights.REVISION)
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch):
    server = HTTPServer(("127.0.0.1", 0), Hub)
    server.faults, server.requests = [], []
    endpoint = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setattr(constants, "ENDPOINT", endpoint)
    monkeypatch.setattr(
        constants, "HUGGINGFACE_CO_URL_TEMPLATE", endpoint + "/{repo_id}/resolve/{revision}/{filename}"
    )
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    files = {name: (len(data), hashlib.sha256(data).hexdigest()) for name, data in CONTENTS.items()}
    monkeypatch.setattr(weights, "FILES", files)
    monkeypatch.setattr(weights, "DOWNLOAD_SIZE", sum(map(len, CONTENTS.values())))
    for variable in (BACKBONE_VARIABLE, CACHE_VARIABLE):
        monkeypatch.delenv(variable, raising=False)
    thread = threading.Thread(target=server.serve_forever, args=(0.01,))
    thread.start()
    yield server
    server.shutdown()
    server.server_close()
    thread.join()


def stored():
    return {
        p.name: p.read_bytes() for p in weights.weights_dir().rglob("*") if p.is_file() and p.stat().st_size
    }


def test_fetched_once_with_progress_and_then_offline(hub):
    steps = []
    weights.download(lambda done, total: steps.append(done / total))
    assert stored() == CONTENTS
    assert steps == sorted(steps)
    assert steps[-1] == 1
    assert any(0.1 < step < 0.9 for step in steps)
    hub.requests.clear()
    weights.download()
    assert weights.is_ready()
    assert hub.requests == []


@pytest.mark.parametrize("fault", ["cut", "corrupt"])
def test_a_bad_transfer_is_fetched_again(hub, fault):
    hub.faults = [fault]
    weights.download()
    assert stored() == CONTENTS


def test_transfers_that_stay_corrupt_are_refused(hub):
    hub.faults = ["corrupt"] * 5
    with pytest.raises(ModelError, match="damaged twice"):
        weights.download()
    assert weights.CHECKPOINT not in stored()


@pytest.mark.parametrize("damage", [lambda data: data[:1000], lambda data: data[::-1]])
def test_a_file_damaged_later_is_noticed_and_leftovers_are_cleared(hub, damage):
    weights.download()
    folder = weights.weights_dir()
    (folder / weights.CHECKPOINT).write_bytes(damage(CONTENTS[weights.CHECKPOINT]))
    (folder / ".download").mkdir()
    (folder / ".download" / "killed.incomplete").write_bytes(b"half")
    assert not weights.is_ready()
    weights.download()
    assert stored() == CONTENTS


def test_cancelling_leaves_no_partial_file(hub):
    def cancel(done, total):
        if done > 1000:
            raise CancelledError

    with pytest.raises(CancelledError):
        weights.download(cancel)
    assert list(stored()) == [weights.TOKENIZER]


def test_no_network_names_the_other_way(hub):
    hub.shutdown()
    hub.server_close()
    with pytest.raises(ModelError, match=r"connect to the internet.*--backbone-dir"):
        weights.download()


def test_a_users_folder_is_never_written_to_and_can_be_remembered(hub, tmp_path):
    folder = tmp_path / "copy"
    folder.mkdir()
    for attempt in (lambda: weights.download(chosen=folder), lambda: weights.remember_folder(folder)):
        with pytest.raises(ModelError, match="no intact"):
            attempt()
    assert list(folder.iterdir()) == []
    for name, data in CONTENTS.items():
        (folder / name).write_bytes(data)
    weights.remember_folder(folder)
    weights.download()
    assert weights.weights_dir() == folder
    assert stored() == CONTENTS
    assert hub.requests == []
    (folder / weights.TOKENIZER).unlink()
    assert weights.weights_dir() != folder
