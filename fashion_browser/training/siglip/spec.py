"""SigLIP as one of the trainer's backbones."""

from pathlib import Path

import safetensors
import torch
from torch import Tensor, nn
from torch.nn import functional

from fashion_browser.imaging.preprocess import Preprocessing
from fashion_browser.inference.card import GATE_FILE
from fashion_browser.inference.siglip.backbone import SIGLIP
from fashion_browser.locations import shipped_dir
from fashion_browser.training.backbones.spec import BackboneSpec, SharedGraph
from fashion_browser.training.siglip.graphs import TAPPED_LAYERS, WIDTH


class Siglip(nn.Module):
    """For fine-tuning, on square inputs. Frozen runs use the shared int8 graph instead."""

    def __init__(self, checkpoint: Path | None) -> None:
        from transformers import SiglipVisionConfig, SiglipVisionModel

        super().__init__()
        model = SiglipVisionModel(SiglipVisionConfig())
        self.vision = getattr(model, "vision_model", model)
        if checkpoint:
            with safetensors.safe_open(checkpoint, "pt") as file:
                self.vision.load_state_dict(
                    {name: file.get_tensor(f"vision_model.{name}") for name in self.vision.state_dict()}
                )

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        hidden, taps = self.vision.embeddings(pixels), []
        for number, layer in enumerate(self.vision.encoder.layers, 1):
            hidden = layer(hidden, None)
            if number in TAPPED_LAYERS:
                taps.append(functional.layer_norm(hidden, (WIDTH,)))
        tokens = torch.cat(taps, dim=2).reshape(-1, 14, 14, WIDTH * len(taps))
        return tokens, self.vision.head(self.vision.post_layernorm(hidden))


SIGLIP_SPEC = BackboneSpec(
    Siglip,
    Preprocessing(follow_shape=False),
    channels=WIDTH * len(TAPPED_LAYERS),
    pooled_size=WIDTH,
    part_channels=WIDTH,
    fine_tuning_rate=0.01,
    shared=SharedGraph(SIGLIP, Preprocessing(), (shipped_dir("models") / "siglip" / GATE_FILE,)),
)
