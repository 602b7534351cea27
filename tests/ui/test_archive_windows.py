import pytest

pytest.importorskip("milvus_lite")

import keyring
from PySide6.QtCore import Qt

from fashion_browser.ui.archive_menu import ConnectDialog
from fashion_browser.ui.archive_windows import OriginalDialog, PublishDialog, SearchWindow
from fashion_browser.ui.start import Launch
from tests.cluster import servers
from tests.library.helpers import garment, put


@pytest.fixture
def server(tmp_path):
    server = servers.milvus(tmp_path / "milvus")
    yield server
    server.kill()


def test_one_person_publishes_and_another_searches_with_no_library(
    context, open_window, server, tmp_path, home, until, click, drop_on, qtbot, monkeypatch
):
    kept = {}
    monkeypatch.setattr(keyring, "set_password", lambda service, uri, token: kept.update({uri: token}))
    monkeypatch.setattr(keyring, "get_password", lambda service, uri: kept.get(uri))

    def connect(window, action, result, token=""):
        action.trigger()
        dialog = window.findChild(ConnectDialog)
        dialog.address.setText(server.uri)
        dialog.token.setText(token)
        click(dialog.accept_button)
        until(lambda: window.findChild(result))
        return window.findChild(result)

    photos = [put(tmp_path / "photos" / f"{seed}.jpg", garment(seed, 400)) for seed in range(3)]
    context.library.index([tmp_path / "photos"])
    context.library.tags.add([context.library.photos.find(photos[2])], "<b>SS27")
    window = open_window(context)
    publishing = connect(window, window.archives.publish, PublishDialog, "root:secret")
    until(publishing.accept_button.isEnabled)
    assert "To send: 3 photos" in publishing.summary.text()
    assert "<b>SS27" in publishing.summary.text()
    click(publishing.accept_button)
    until(lambda: any("3 sent" in notice.text for notice in context.notices))
    window.shut_down()
    assert kept == {server.uri: "root:secret"}
    assert not [path for path in home.rglob("*") if path.is_file() and b"secret" in path.read_bytes()]

    monkeypatch.setenv("FASHION_BROWSER_HOME", str(tmp_path / "colleague"))
    window = open_window(launch=Launch(model=context.model.folder))
    shared = connect(window, window.archives.search, SearchWindow)

    def shown():
        until(lambda: not (shared.status.text() == "Searching…" or shared.grid.loading))
        return [hit.path for hit in shared.results.hits]

    assert shown() == photos
    assert drop_on(shared, photos[1])
    assert shown()[0] == photos[1]
    assert shared.grid.thumbnail(0).image is not None
    shared.tag.setText("<b>ss27")
    qtbot.keyClick(shared.tag, Qt.Key.Key_Return)
    assert shown() == [photos[2]]

    shared.open_original(0)
    until(shared.findChild(OriginalDialog).reveal_button.isEnabled)
    photos[2].unlink()
    shared.open_original(0)
    until(lambda: "can't be reached" in shared.findChildren(OriginalDialog)[-1].status.text())

    server.kill()
    shared.search()
    assert shown() == []
    assert "doesn't answer" in shared.status.text()


def test_an_open_server_elsewhere_needs_a_tick(
    context, open_window, server, tmp_path, until, click, monkeypatch
):
    monkeypatch.setattr("fashion_browser.cluster.address.is_on_another_machine", lambda uri: True)
    monkeypatch.setattr(keyring, "get_password", lambda service, uri: None)
    put(tmp_path / "photos" / "0.jpg", garment(0))
    context.library.index([tmp_path / "photos"])
    window = open_window(context)
    window.archives.publish.trigger()
    connecting = window.findChild(ConnectDialog)
    connecting.address.setText(server.uri)
    click(connecting.accept_button)
    until(lambda: window.findChild(PublishDialog))
    dialog = window.findChild(PublishDialog)
    until(dialog.allow_open.isVisible)
    assert "anyone who reaches it" in dialog.summary.text() and not dialog.accept_button.isEnabled()
    dialog.allow_open.click()
    click(dialog.accept_button)
    until(lambda: any("1 sent" in notice.text for notice in context.notices))
