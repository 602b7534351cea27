import shutil

import numpy as np
import pytest
import safetensors.torch
import torch
from torchvision.models import vgg

from fashion_browser.errors import ModelError
from fashion_browser.imaging.decode import load_photo
from fashion_browser.inference.model import Model
from fashion_browser.jobs.job import BACKBONES, CHECKPOINT, PRETRAINED
from fashion_browser.training.backbones import SPECS, Vgg16, build_backbone
from fashion_browser.training.landmarks import roi_pool
from fashion_browser.training.train import train


def test_a_backbone_is_fetched_from_its_publisher_or_taken_from_a_folder(new_run, tmp_path):
    run = new_run(backbone="resnet18")
    fetched = build_backbone(run).state_dict()
    assert (run.events[-1].done, run.events[-1].total) == (46, 46)
    shutil.move(PRETRAINED["resnet18"].default_folder, tmp_path / "resnet18")
    run = new_run(backbone="resnet18", backbone_dir=tmp_path)
    assert all(map(torch.equal, build_backbone(run).state_dict().values(), fetched.values()))
    assert not run.events
    (tmp_path / "resnet18" / CHECKPOINT).write_bytes(b"damaged")
    with pytest.raises(ModelError, match=r"timm/resnet18\.a1_in1k"):
        build_backbone(run)


@torch.no_grad()
def test_vgg16_has_the_papers_shapes(tmp_path):
    published = {
        f"features.{name}": value for name, value in vgg.make_layers(vgg.cfgs["D"]).state_dict().items()
    }
    safetensors.torch.save_file(published, tmp_path / CHECKPOINT)
    network = Vgg16(tmp_path / CHECKPOINT)
    assert torch.equal(network.to_conv4[0].weight, published["features.0.weight"])
    tokens, pooled = network(torch.rand(1, 3, 224, 224))
    points = SPECS["vgg16"].new_landmark_network().eval()(tokens, pooled).points
    assert tokens.shape[1:] == (28, 28, 512)
    assert roi_pool(tokens, points).shape[1:] == (4, 4, 4096)
    assert network.downsample(tokens.permute(0, 3, 1, 2)).permute(0, 2, 3, 1).shape[1:] == (7, 7, 512)


@pytest.mark.parametrize("backbone", BACKBONES)
def test_every_backbone_trains_exports_and_analyses(backbone, demo_dataset, new_run, request, monkeypatch):
    if backbone == "siglip":
        request.getfixturevalue("real_model")
    else:  # Random weights spare the downloads.
        monkeypatch.delitem(PRETRAINED, backbone, raising=False)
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
