import pytest

from tests.cluster import servers


@pytest.fixture(autouse=True)
def no_real_keyring(monkeypatch):
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    monkeypatch.delenv("FASHION_BROWSER_ARCHIVE_TOKEN", raising=False)


@pytest.fixture(scope="module")
def milvus(tmp_path_factory):
    server = servers.milvus(tmp_path_factory.mktemp("milvus"))
    yield server
    server.kill()


@pytest.fixture
def as_if_remote(monkeypatch):
    """The test's servers, on 127.0.0.1, count as other machines."""
    monkeypatch.setattr("fashion_browser.cluster.address.is_on_another_machine", lambda uri: True)
