import torch

from fashion_browser.training.fitting import best_device


def test_a_card_that_this_build_cannot_use_is_passed_over(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setenv("LOCAL_RANK", "99")
    assert best_device().type != "cuda"
