"""Backbones by name, as PyTorch modules: pixels to a grid of tokens and a pooled vector."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from fashion_browser.errors import TrainingError
from fashion_browser.imaging.preprocess import Preprocessing
from fashion_browser.inference.siglip import weights
from fashion_browser.jobs.job import BackboneName
from fashion_browser.training.landmarks.locator import Locator
from fashion_browser.training.saving.export import export_graph
from fashion_browser.training.siglip.graphs import TAPPED_LAYERS, WIDTH

_IMAGENET = Preprocessing(
    cell=32, follow_shape=False, mean=(0.485, 0.456, 0.406), spread=(0.229, 0.224, 0.225)
)


class Vgg16(nn.Module):
    """The paper's shapes: tokens are conv4's 28×28×512 map, and categories read it at 7×7×512."""

    def __init__(self, features: nn.Sequential) -> None:
        super().__init__()
        self.to_conv4, self.downsample = features[:23], features[23:]
        self.fully_connected = nn.Linear(7 * 7 * 512, 512, bias=False)
        with torch.no_grad():  # Starts as the map's mean, which serves a frozen run as it is.
            self.fully_connected.weight.copy_(torch.eye(512).repeat_interleave(49, dim=1) / 49)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        conv4 = self.to_conv4(pixels)
        return conv4.permute(0, 2, 3, 1), self.fully_connected(self.downsample(conv4).flatten(1))


class ResNet(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        layers = list(network.children())
        self.early, self.middle, self.late = nn.Sequential(*layers[:6]), layers[6], layers[7]

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        early = self.early(pixels)
        middle = self.middle(early)
        late = self.late(middle)
        levels = [functional.avg_pool2d(early, 2), middle, functional.interpolate(late, scale_factor=2)]
        return torch.cat(levels, dim=1).permute(0, 2, 3, 1), late.mean((2, 3))


class Siglip(nn.Module):
    """For fine-tuning, on square inputs. Frozen runs use the shared int8 graph instead."""

    def __init__(self, checkpoint: Path) -> None:
        from transformers import SiglipVisionConfig, SiglipVisionModel

        super().__init__()
        model = SiglipVisionModel(SiglipVisionConfig())
        self.vision = getattr(model, "vision_model", model)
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


@dataclass(frozen=True)
class BackboneSpec:
    build: Callable[[Path | None], nn.Module]
    source: str
    preprocessing: Preprocessing
    channels: int
    pooled_size: int
    part_channels: int
    shrink: int = 1

    def new_locator(self) -> Locator:
        return Locator(self.channels, self.pooled_size, self.part_channels, self.shrink)


def _resnet(name: str, width: int) -> BackboneSpec:
    source = f"timm/{name}.a1_in1k"

    def build(folder: Path | None) -> nn.Module:
        import torchvision
        from huggingface_hub import hf_hub_download

        network = torchvision.models.get_model(name)
        try:
            checkpoint = hf_hub_download(source, "model.safetensors")
        except OSError as error:
            raise _unreachable(name) from error
        network.load_state_dict(safetensors.torch.load_file(checkpoint))
        return ResNet(network)

    return BackboneSpec(
        build, source, _IMAGENET, channels=width * 7 // 4, pooled_size=width, part_channels=width * 3 // 2
    )


def _vgg16(folder: Path | None) -> nn.Module:
    import torchvision

    try:
        state = torchvision.models.VGG16_Weights.IMAGENET1K_V1.get_state_dict(
            check_hash=True, weights_only=True
        )
    except OSError as error:
        raise _unreachable("vgg16") from error
    features = torchvision.models.vgg.make_layers(torchvision.models.vgg.cfgs["D"])
    features.load_state_dict({name: state[f"features.{name}"] for name in features.state_dict()})
    return Vgg16(features)


def _unreachable(name: str) -> TrainingError:
    return TrainingError(
        f"The weights of {name} can't be downloaded; check the network, or choose another backbone."
    )


SPECS: dict[BackboneName, BackboneSpec] = {
    "siglip": BackboneSpec(
        lambda folder: Siglip(weights.checked_file(weights.CHECKPOINT, folder)),
        weights.REPOSITORY,
        Preprocessing(follow_shape=False),
        channels=WIDTH * len(TAPPED_LAYERS),
        pooled_size=WIDTH,
        part_channels=WIDTH,
    ),
    "vgg16": BackboneSpec(
        _vgg16, "torchvision VGG16_Weights.IMAGENET1K_V1", _IMAGENET, 512, 512, 512, shrink=2
    ),
    "resnet50": _resnet("resnet50", 2048),
    "resnet18": _resnet("resnet18", 512),
    "tiny": BackboneSpec(
        lambda _: Tiny(), "random weights", Preprocessing(side=128, follow_shape=False), 48, 192, 48
    ),
}


def build_backbone(name: BackboneName, folder: Path | None = None) -> nn.Module:
    torch.manual_seed(0)  # Whatever is random in it is the same in every run, so that runs share a cache.
    return SPECS[name].build(folder).eval()


def export_backbone(module: nn.Module, spec: BackboneSpec) -> bytes:
    side = spec.preprocessing.side
    pixels = torch.randn(2, 1, 3, side, side, generator=torch.Generator().manual_seed(0)).clamp(-1, 1)
    return export_graph(module, [{"pixels": sample} for sample in pixels], ("tokens", "pooled"), {})
