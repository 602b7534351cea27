import hashlib
import os
import random
import shutil
import socket
import socketserver
import ssl
import threading
import time
from contextlib import suppress
from dataclasses import replace
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import trustme
from huggingface_hub import constants

from fashion_browser.errors import CancelledError, ModelError
from fashion_browser.inference.siglip import weights
from fashion_browser.locations import BACKBONE_VARIABLE, CACHE_VARIABLE

CONTENTS = {weights.TOKENIZER: b"{}", weights.CHECKPOINT: random.Random(0).randbytes(3_500_000)}
PICTURE_HALF = CONTENTS[weights.CHECKPOINT][-1_500_000:]


class Hub(BaseHTTPRequestHandler):
    """`server.faults` says what goes wrong with each of the next transfers of the checkpoint."""

    def do_GET(self):
        whole = CONTENTS[self.path.partition(f"/{weights.REPOSITORY}/resolve/{weights.REVISION}/")[2]]
        fault = self.server.faults.pop(0) if self.server.faults and len(whole) > 2 else None
        first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        self.server.requests.append(last + 1 - first)
        if callable(fault):
            self.server.busy_until, self.server.retry_after = fault()
        if time.time() < self.server.busy_until:
            self.send_response(429)
            self.send_header("Retry-After", self.server.retry_after)
            return self.end_headers()
        if isinstance(fault, int):
            return self.send_error(fault)
        body = {"no ranges": whole, "portal": b"Sign in"}.get(fault, whole[first : last + 1])
        self.send_response(200 if fault in ("no ranges", "portal") else 206)
        if fault not in ("no ranges", "portal"):
            self.send_header("Content-Range", f"bytes {first}-{last}/{len(whole)}")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write({"corrupt": body[::-1], "cut": body[: len(body) // 2]}.get(fault, body))
        return None

    def log_message(self, *_):
        pass


def facts(data):
    return len(data), hashlib.sha256(data).hexdigest()


def point_at(monkeypatch, endpoint):
    monkeypatch.setattr(constants, "ENDPOINT", endpoint)
    template = endpoint + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)


@pytest.fixture
def hub(monkeypatch):
    server = HTTPServer(("127.0.0.1", 0), Hub)
    server.faults, server.requests, server.busy_until = [], [], 0
    point_at(monkeypatch, f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr("fashion_browser.inference.downloads.PAUSES", (0,) * 4)
    files = {name: facts(data) for name, data in CONTENTS.items()}
    small = replace(weights.PUBLISHED, files=files, tails={weights.CHECKPOINT: facts(PICTURE_HALF)})
    monkeypatch.setattr(weights, "PUBLISHED", small)
    for variable in (BACKBONE_VARIABLE, CACHE_VARIABLE, *(v for v in os.environ if "proxy" in v.lower())):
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


@pytest.mark.parametrize(
    "faults", [["cut"] * 9, ["corrupt"], [None, "corrupt"], [503, 500, 429], ["cut", *["no ranges"] * 2]]
)
def test_a_bad_transfer_is_fetched_again(hub, faults):
    hub.faults = list(faults)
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


def test_pictures_come_first_and_a_stopped_download_carries_on(hub):
    def cancel(done, total):
        if done > 2_000_000:
            raise CancelledError

    weights.download_picture_half(lambda done, total: None)
    assert weights.has_picture_half() and weights.PUBLISHED.was_begun() and not weights.is_ready()
    with pytest.raises(CancelledError):
        weights.download(cancel)
    with weights.open_picture_half() as file:
        assert file.read() == PICTURE_HALF
    hub.requests.clear()
    weights.download()
    assert stored() == CONTENTS
    assert sum(hub.requests) <= 1_500_002


@pytest.mark.parametrize(
    ("fault", "cause"), [(502, "out of order.*502"), (403, "refuses"), (407, "proxy"), ("portal", "sign in")]
)
def test_a_server_that_keeps_failing_is_named(hub, fault, cause):
    hub.faults = [fault] * 9
    with pytest.raises(ModelError, match=f"{cause}.*--backbone-dir"):
        weights.download()


def test_no_network_is_told_from_a_dead_proxy(hub, monkeypatch):
    hub.shutdown()
    hub.server_close()
    with pytest.raises(ModelError, match=r"connect to the internet.*--backbone-dir"):
        weights.download()
    monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{hub.server_port}")
    with pytest.raises(ModelError, match="proxy settings"):
        weights.download()


class Socks5(socketserver.StreamRequestHandler):
    """Relays one request to `server.hub`, whichever address is asked for."""

    def handle(self):
        self.rfile.read(self.rfile.read(2)[1])
        self.wfile.write(b"\x05\x00")
        assert self.rfile.read(4) == b"\x05\x01\x00\x01"
        self.server.asked.append(socket.inet_ntoa(self.rfile.read(6)[:4]))
        self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
        with socket.create_connection(self.server.hub) as hub:
            hub.sendall(b"".join(iter(self.rfile.readline, b"\r\n")) + b"\r\n")
            shutil.copyfileobj(hub.makefile("rb"), self.wfile)


@pytest.mark.parametrize("scheme", ["socks", "socks5", "socks5h"])
def test_the_download_goes_through_a_socks_proxy(hub, monkeypatch, scheme):
    with socketserver.TCPServer(("127.0.0.1", 0), Socks5) as proxy:
        proxy.hub, proxy.asked = hub.server_address, []
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("all_proxy", f"{scheme}://127.0.0.1:{proxy.server_address[1]}/")
        weights.download()
        proxy.shutdown()
    assert stored() == CONTENTS
    assert proxy.asked == ["127.0.0.1"] * len(hub.requests)


@pytest.mark.parametrize("proxy", ["socks4://127.0.0.1:{port}", "http://127.0.0.1:port"])
def test_a_proxy_that_cannot_be_used_is_named_unless_it_is_not_needed(hub, monkeypatch, proxy):
    monkeypatch.setenv("all_proxy", proxy.format(port=hub.server_port))
    with pytest.raises(ModelError, match="proxy settings"):
        weights.download()
    monkeypatch.setenv("no_proxy", "localhost,127.0.0.1,::1,fd00::/8")
    weights.download()
    assert stored() == CONTENTS


@pytest.mark.parametrize("header", [lambda end: "1", lambda end: formatdate(end + 1, usegmt=True)])
def test_a_busy_server_is_left_alone_for_as_long_as_it_asks(hub, header):
    hub.faults = [lambda: (end := time.time() + 0.9, header(end))]
    weights.download()
    assert stored() == CONTENTS
    assert hub.requests.count(len(PICTURE_HALF)) <= 2


def test_a_very_long_wait_is_told_and_not_sat_out(hub):
    hub.faults = [lambda: (time.time() + 86_400, "86400")]
    with pytest.raises(ModelError, match="too many downloads"):
        weights.download()
    assert hub.requests.count(len(PICTURE_HALF)) == 1


def test_an_untrusted_certificate_is_named(hub, monkeypatch):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(context)
    monkeypatch.setattr(hub, "get_request", lambda: (context.wrap_socket(hub.socket.accept()[0], True), None))
    point_at(monkeypatch, f"https://127.0.0.1:{hub.server_port}")
    with pytest.raises(ModelError, match="certificate"):
        weights.download()


def test_free_space_is_checked_first(hub, monkeypatch):
    full = shutil.disk_usage(".")._replace(free=1_000_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: full)
    with pytest.raises(ModelError, match=r"too full.*needs 5 MB and has 1 MB"):
        weights.download()
    assert hub.requests == []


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
