from dataclasses import replace

import numpy as np
import pytest
import torch
from torchvision.models import vgg

from fashion_browser.errors import ModelError
from fashion_browser.imaging.decode import load_photo
from fashion_browser.inference.model import Model
from fashion_browser.jobs.job import BACKBONES
from fashion_browser.training.backbones.specs import SPECS, Vgg16, build_backbone
from fashion_browser.training.landmarks.locator import roi_pool
from fashion_browser.training.train import train


@pytest.fixture(autouse=True)
def vgg16_from_random_weights(monkeypatch):
    def build(folder):
        features = vgg.make_layers(vgg.cfgs["D"])
        for layer in features:
            if isinstance(layer, torch.nn.Conv2d):
                torch.nn.init.kaiming_normal_(layer.weight)
        return Vgg16(features)

    monkeypatch.setitem(SPECS, "vgg16", replace(SPECS["vgg16"], build=build))


@torch.no_grad()
def test_vgg16_has_the_papers_shapes():
    network = build_backbone("vgg16")
    tokens, pooled = network(torch.rand(1, 3, 224, 224))
    points = SPECS["vgg16"].new_locator().eval()(tokens, pooled).points
    assert tokens.shape[1:] == (28, 28, 512)
    assert roi_pool(tokens, points).shape[1:] == (4, 4, 4096)
    assert network.downsample(tokens.permute(0, 3, 1, 2)).permute(0, 2, 3, 1).shape[1:] == (7, 7, 512)


@pytest.mark.parametrize("backbone", BACKBONES)
def test_every_backbone_trains_exports_and_analyses(backbone, demo_dataset, new_run, request):
    if backbone == "siglip":
        request.getfixturevalue("real_model")
    dataset = demo_dataset.take(range(7))
    model = Model(train(dataset, new_run(backbone=backbone, epochs=1)).out)
    analyses = [model.analyze(load_photo(path)) for path in dataset.paths[:2]]

    assert model.card.backbone.name == backbone
    assert all(0 <= mark.x <= analyses[0].width for mark in analyses[0].landmarks)
    assert {tag.name for tag in analyses[0].categories} <= set(dataset.schema.categories)
    first, second = model.spaces.vectors("look", np.stack([one.features.vector for one in analyses]))
    assert first @ second < first @ first == pytest.approx(1, abs=1e-3)
    if backbone == "siglip":
        assert model.encode_words("a red dress").shape == (768,)
    else:
        with pytest.raises(ModelError, match="no text encoder"):
            model.encode_words("a red dress")
