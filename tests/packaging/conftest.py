import pytest


@pytest.fixture
def scripts(monkeypatch, pytestconfig):
    """Makes packaging/'s modules importable, as they are when one of them is run."""
    monkeypatch.syspath_prepend(pytestconfig.rootpath / "packaging")
