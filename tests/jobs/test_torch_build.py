import pytest

from fashion_browser.jobs import torch_build, trainer

PIP = "import sys; print(*sys.argv[1:]); sys.exit('--index-url' in sys.argv)"


@pytest.mark.parametrize("has_card", [False, True])
def test_the_small_build_is_tried_only_without_a_card_and_may_be_out_of_reach(
    tmp_path, monkeypatch, has_card
):
    (tmp_path / "pip.py").write_text(PIP)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(torch_build, "cpu_build_serves", lambda: not has_card)
    shown = []
    trainer.install_trainer(shown.append, lambda: False)
    *small, usual = [line for line in shown if line.startswith("install")]
    assert "transformers" in usual and "--index-url" not in usual
    assert [("/cpu" in line, "torchvision" in line, "transformers" in line) for line in small] == [
        (True, True, False)
    ] * (not has_card)
