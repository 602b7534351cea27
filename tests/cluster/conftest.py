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
