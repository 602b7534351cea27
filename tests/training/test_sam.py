"""Our graphs of Segment Anything against the reference implementation."""

import numpy as np
import safetensors.torch
import torch
from transformers import Sam2Config, Sam2Model

from fashion_browser.inference import sam
from fashion_browser.inference.sam import DECODER_GRAPH, ENCODER_GRAPH, Hint, Role, Segmenter
from fashion_browser.locations import shipped_dir
from fashion_browser.research.release.graphs import sam_decoder_graph, sam_encoder_graph
from tests.inference import scene


def test_the_shipped_graphs_are_those_that_the_release_builds(segmenter):
    for name, build in ((ENCODER_GRAPH, sam_encoder_graph), (DECODER_GRAPH, sam_decoder_graph)):
        assert (shipped_dir("models") / "sam" / name).read_bytes() == build(sam.checkpoint())


def test_they_give_the_references_masks(segmenter):
    config = Sam2Config()
    config.prompt_encoder_config.image_size = 256
    config.vision_config.backbone_feature_sizes = [[64, 64], [32, 32], [16, 16]]
    with torch.device("meta"):
        reference = Sam2Model(config).eval()
    reference.load_state_dict(safetensors.torch.load_file(sam.checkpoint()), strict=False, assign=True)
    picture, guess = scene.picture().resize((256, 256)), np.random.default_rng(0).normal(size=(64, 64))
    pixels = (np.asarray(picture) / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    with torch.no_grad():
        wanted = reference(
            pixel_values=torch.tensor(pixels).float().permute(2, 0, 1)[None],
            input_points=torch.tensor([[[[127.5, 63.5]]]]),
            input_masks=torch.tensor(guess).float()[None, None],
        )
    network = Segmenter(sam.checkpoint())
    masks, scores = network.decode(network.encode(picture), [Hint(0.5, 0.25, Role.INSIDE)], guess)
    assert np.abs(masks[1:] - wanted.pred_masks[0, 0].numpy()).max() < 0.01 * np.abs(masks).max()
    assert np.abs(scores[1:] - wanted.iou_scores[0, 0].numpy()).max() < 0.01
