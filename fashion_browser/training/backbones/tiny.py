"""A small random network, for trying the trainer in seconds."""

from torch import Tensor, nn
from torch.nn import functional

from fashion_browser.imaging.preprocess import Preprocessing
from fashion_browser.training.backbones.spec import BackboneSpec


class Tiny(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *(nn.Conv2d(3, 16, 4, stride=4), nn.GELU()),
            *(nn.Conv2d(16, 32, 3, stride=2, padding=1), nn.GELU()),
            *(nn.Conv2d(32, 48, 3, stride=2, padding=1), nn.GELU()),
        )

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        maps = 10 * self.layers(pixels)
        return maps.permute(0, 2, 3, 1), functional.avg_pool2d(maps, 4).flatten(1)


TINY = BackboneSpec(
    lambda _: Tiny(),
    Preprocessing(side=128, follow_shape=False),
    channels=48,
    pooled_size=192,
    part_channels=48,
    fine_tuning_rate=1.0,
)
