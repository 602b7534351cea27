"""VGG-16, at the paper's shapes: tokens are conv4's 28×28×512 map, and categories read it at 7×7×512."""

from pathlib import Path

import safetensors
import torch
from torch import Tensor, nn

from fashion_browser.training.backbones.spec import IMAGENET, BackboneSpec
from fashion_browser.training.tags.classifier import ClassifierShape

_CONV5, _CHANNELS, _SIDE, _BANDS = 23, 512, 7, 3


class Vgg16(nn.Module):
    def __init__(self, checkpoint: Path | None) -> None:
        from torchvision.models import vgg

        super().__init__()
        features = vgg.make_layers(vgg.cfgs["D"])
        if checkpoint:
            with safetensors.safe_open(checkpoint, "pt") as file:
                features.load_state_dict(
                    {name: file.get_tensor(f"features.{name}") for name in features.state_dict()}
                )
        else:  # The usual start fades to nothing over thirteen layers.
            for weight in (one for one in features.parameters() if one.ndim > 1):
                nn.init.kaiming_normal_(weight)
        self.to_conv4, self.downsample = features[:_CONV5], features[_CONV5:]
        # The first factor of the fully connected layer; the classifier has the second. It starts as the means
        # of the map's top, middle and bottom, without its sides, which serves a frozen run as it is.
        bands = torch.zeros(_BANDS, _SIDE, _SIDE)
        for band in range(_BANDS):
            bands[band, 2 * band : 2 * band + 3, 1:-1] = 1 / 16
        self.cells = nn.Parameter(bands.flatten(1).T.contiguous())

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        conv4 = self.to_conv4(pixels)
        return conv4.permute(0, 2, 3, 1), (self.downsample(conv4).flatten(2) @ self.cells).flatten(1)


VGG16 = BackboneSpec(
    Vgg16,
    IMAGENET,
    channels=_CHANNELS,
    pooled_size=_BANDS * _CHANNELS,
    part_channels=_CHANNELS,
    fine_tuning_rate=0.03,
    landmark_epochs=6,
    shrink=2,
    int8=True,
    classifier=ClassifierShape(sigmoid_attributes=True),
)
