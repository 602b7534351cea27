"""The ResNets: tokens are their last three stages, side by side on a 14×14 grid."""

from functools import partial
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from fashion_browser.training.backbones.spec import IMAGENET, BackboneSpec


class ResNet(nn.Module):
    def __init__(self, name: str, checkpoint: Path | None) -> None:
        import torchvision

        super().__init__()
        network = torchvision.models.get_model(name)
        if checkpoint:
            network.load_state_dict(safetensors.torch.load_file(checkpoint))
        layers = list(network.children())
        self.early, self.middle, self.late = nn.Sequential(*layers[:6]), layers[6], layers[7]

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        early = self.early(pixels)
        middle = self.middle(early)
        late = self.late(middle)
        levels = [functional.avg_pool2d(early, 2), middle, functional.interpolate(late, scale_factor=2)]
        return torch.cat(levels, dim=1).permute(0, 2, 3, 1), late.mean((2, 3))


def resnet_spec(name: str, width: int) -> BackboneSpec:
    return BackboneSpec(
        partial(ResNet, name),
        IMAGENET,
        channels=width * 7 // 4,
        pooled_size=width,
        part_channels=width * 3 // 2,
        fine_tuning_rate=0.3,
        landmark_epochs=6,
    )
