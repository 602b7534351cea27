"""Our graphs against the reference implementation."""

import numpy as np
import pytest
import safetensors
import torch
from huggingface_hub import hf_hub_download
from transformers import SiglipConfig, SiglipModel, SiglipTokenizer

from fashion_browser.arrays import unit
from fashion_browser.imaging.decode import load_photo
from fashion_browser.imaging.preprocess import Preprocessing, analysed_crop
from fashion_browser.inference.runtime import Graph
from fashion_browser.inference.siglip import weights
from fashion_browser.inference.siglip.backbone import FLOAT_GRAPH, TEXT_GRAPH, siglip_graph
from fashion_browser.inference.siglip.text import text_encoder
from fashion_browser.research.release.graphs import text_graph, vision_graph
from fashion_browser.training.backbones import Siglip

TEXTS = [
    "red floral maxi dress",
    "  A T-Shirt,   with V-neck & 3/4 sleeves!",
    "Robe d'été À FLEURS",
    "红色连衣裙",
    "",
    "very long " * 60,
]


@pytest.fixture(scope="module")
def reference(backbone_dir):
    with torch.device("meta"):
        model = SiglipModel(SiglipConfig())
    with safetensors.safe_open(backbone_dir / weights.CHECKPOINT, "pt") as file:
        model.load_state_dict({name: file.get_tensor(name) for name in model.state_dict()}, assign=True)
    model.text_model.embeddings.position_ids = torch.arange(64)[None]
    model.vision_model.embeddings.position_ids = torch.arange(196)[None]
    return model.eval()


@torch.no_grad()
def test_tokens_and_text_vectors_match(reference, real_model):
    tokenizer = SiglipTokenizer(
        hf_hub_download(weights.REPOSITORY, "spiece.model", revision=weights.REVISION)
    )
    ids = tokenizer(
        TEXTS, padding="max_length", truncation=True, max_length=64, return_tensors="pt"
    ).input_ids
    assert text_encoder().tokens(TEXTS).tolist() == ids.tolist()
    expected = unit(reference.text_model(ids[:3]).pooler_output.numpy())
    np.testing.assert_allclose(text_encoder().encode(TEXTS[:3]), expected, atol=1e-5)


@torch.no_grad()
def test_photo_vectors_match_in_full_precision_and_nearly_in_int8(reference, real_model, backbone_dir, few):
    photo, square = load_photo(few.paths[0]), Preprocessing(follow_shape=False)
    pixels = square.pixels(square.resize(photo, analysed_crop(photo.width, photo.height, None)))[None]
    expected = reference.vision_model(torch.from_numpy(pixels)).pooler_output.numpy()
    checkpoint = backbone_dir / weights.CHECKPOINT

    exact = Graph(siglip_graph(FLOAT_GRAPH), checkpoint=checkpoint).run(pixels=pixels)
    np.testing.assert_allclose(exact["pooled"], expected, atol=1e-3)
    assert unit(real_model.backbone.run(pixels[0])[1]) @ unit(expected[0]) > 0.98
    tokens, pooled = Siglip(checkpoint).eval()(torch.from_numpy(pixels))
    np.testing.assert_allclose(tokens.numpy(), exact["tokens"], atol=5e-3)
    np.testing.assert_allclose(pooled.numpy(), expected, atol=1e-3)


def test_the_shipped_graphs_are_what_the_code_builds(backbone_dir):
    checkpoint = backbone_dir / weights.CHECKPOINT
    assert text_graph(checkpoint) == siglip_graph(TEXT_GRAPH)
    assert vision_graph(checkpoint, {}) == siglip_graph(FLOAT_GRAPH)
