from tests.cli.process import run


def test_a_folder_is_put_to_use_listed_and_exported(tiny_model, tmp_path):
    assert run("models", "use", tiny_model.folder).code == 0
    (active,) = [line for line in run("models", "list", "--json").lines if line["active"]]
    assert active["name"] == "Tiny"
    assert run("models", "export", active["key"], "--out", tmp_path / "tiny.zip").code == 0
    assert (tmp_path / "tiny.zip").exists()
    assert "is in use" in run("models", "remove", "tiny").sentence
