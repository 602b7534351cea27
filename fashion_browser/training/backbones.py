"""The paper's module 1: each backbone as a PyTorch module, with what the trainer needs to know about it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from fashion_browser.files import sha256_hex
from fashion_browser.imaging.preprocess import Preprocessing
from fashion_browser.inference.card import BackboneInfo
from fashion_browser.jobs.job import CHECKPOINT, PRETRAINED, BackboneName
from fashion_browser.training.fitting import Run
from fashion_browser.training.landmarks import LandmarkNetwork
from fashion_browser.training.saving import export_graph, export_int8
from fashion_browser.training.tags import ClassifierShape
from fashion_browser.translation import _

IMAGENET = Preprocessing(
    cell=32, follow_shape=False, mean=(0.485, 0.456, 0.406), spread=(0.229, 0.224, 0.225)
)


@dataclass(frozen=True)
class BackboneSpec:
    """How to build and train a backbone. `build` takes the published weights, or None for random ones.

    Its module takes pixels, and returns tokens as (photos, rows, columns, channels) and pooled vectors.
    """

    build: Callable[[Path | None], nn.Module]
    preprocessing: Preprocessing
    channels: int
    pooled_size: int
    part_channels: int
    fine_tuning_rate: float  # As a share of the heads' learning rate.
    landmark_epochs: int = 12
    shrink: int = 1
    int8: bool = False  # Whether it runs in eight bits when frozen.
    classifier: ClassifierShape = field(default_factory=ClassifierShape)

    def new_landmark_network(self) -> LandmarkNetwork:
        return LandmarkNetwork(self.channels, self.pooled_size, self.part_channels, self.shrink)


class ResNet(nn.Module):
    """A ResNet whose tokens are its last three stages, side by side on a 14×14 grid."""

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


class Tiny(nn.Module):
    """A small random network, for trying the trainer in seconds."""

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


def _load_weights(module: nn.Module, checkpoint: Path, prefix: str) -> None:
    with safetensors.safe_open(checkpoint, "pt") as file:
        module.load_state_dict({name: file.get_tensor(f"{prefix}.{name}") for name in module.state_dict()})


_CONV5, _CHANNELS, _SIDE, _BANDS = 23, 512, 7, 3


class Vgg16(nn.Module):
    """VGG-16 at the paper's shapes: tokens are conv4's 28×28×512 map, and categories read it at 7×7×512."""

    def __init__(self, checkpoint: Path | None) -> None:
        from torchvision.models import vgg

        super().__init__()
        features = vgg.make_layers(vgg.cfgs["D"])
        if checkpoint:
            _load_weights(features, checkpoint, "features")
        else:  # The usual start fades to nothing over thirteen layers.
            for weight in (tensor for tensor in features.parameters() if tensor.ndim > 1):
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


SIGLIP_WIDTH = 768
# Landmarks are read best from early layers, and attributes from the last.
TAPPED_LAYERS = (4, 6, 12)


class Siglip(nn.Module):
    """SigLIP for fine-tuning, on square inputs. Frozen runs use the shared int8 graph instead."""

    def __init__(self, checkpoint: Path | None) -> None:
        from transformers import SiglipVisionConfig, SiglipVisionModel

        super().__init__()
        model = SiglipVisionModel(SiglipVisionConfig())
        self.vision = getattr(model, "vision_model", model)
        if checkpoint:
            _load_weights(self.vision, checkpoint, "vision_model")

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        hidden, taps = self.vision.embeddings(pixels), []
        for number, layer in enumerate(self.vision.encoder.layers, 1):
            hidden = layer(hidden, None)
            if number in TAPPED_LAYERS:
                taps.append(functional.layer_norm(hidden, (SIGLIP_WIDTH,)))
        tokens = torch.cat(taps, dim=2).reshape(-1, 14, 14, SIGLIP_WIDTH * len(taps))
        return tokens, self.vision.head(self.vision.post_layernorm(hidden))


def _resnet_spec(name: str, width: int) -> BackboneSpec:
    return BackboneSpec(
        partial(ResNet, name),
        IMAGENET,
        channels=width * 7 // 4,
        pooled_size=width,
        part_channels=width * 3 // 2,
        fine_tuning_rate=0.3,
        landmark_epochs=6,
    )


SPECS: dict[BackboneName, BackboneSpec] = {
    "siglip": BackboneSpec(
        Siglip,
        Preprocessing(follow_shape=False),
        channels=SIGLIP_WIDTH * len(TAPPED_LAYERS),
        pooled_size=SIGLIP_WIDTH,
        part_channels=SIGLIP_WIDTH,
        fine_tuning_rate=0.01,
    ),
    "vgg16": BackboneSpec(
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
    ),
    "resnet50": _resnet_spec("resnet50", 2048),
    "resnet18": _resnet_spec("resnet18", 512),
    "tiny": BackboneSpec(
        lambda checkpoint: Tiny(),
        Preprocessing(side=128, follow_shape=False),
        channels=48,
        pooled_size=192,
        part_channels=48,
        fine_tuning_rate=1.0,
    ),
}
_OUTPUTS = ("tokens", "pooled")


def build_backbone(run: Run) -> nn.Module:
    """Returns the job's backbone, downloading its weights unless the run is only being timed."""
    job, checkpoint = run.job, None
    published = PRETRAINED.get(job.backbone)
    if published and (job.task != "estimate" or published.is_ready(job.backbone_dir)):
        progress = run.progress(_("Downloading the weights of {name}, in MB", name=published.title))
        published.download(lambda done, total: progress(done // 10**6, total // 10**6), job.backbone_dir)
        checkpoint = published.checked_file(CHECKPOINT, job.backbone_dir)
    torch.manual_seed(0)  # Whatever is random in it is the same in every run, so that runs share a cache.
    return SPECS[job.backbone].build(checkpoint).eval()


def export_backbone(
    module: nn.Module, name: BackboneName, typical: Sequence[np.ndarray] = ()
) -> tuple[bytes, BackboneInfo]:
    """Returns the backbone's graph and record. Given `typical` photos, it is int8 with their ranges."""
    if typical:
        samples = [{"pixels": torch.from_numpy(photo[None])} for photo in typical]
        graph = export_int8(module, samples, _OUTPUTS)
    else:
        side = SPECS[name].preprocessing.side
        pixels = torch.randn(2, 1, 3, side, side, generator=torch.Generator().manual_seed(0)).clamp(-1, 1)
        graph = export_graph(module, [{"pixels": sample} for sample in pixels], _OUTPUTS, {})
    info = BackboneInfo(name=name, checksum=sha256_hex(graph))
    if published := PRETRAINED.get(name):
        info.source, info.revision = published.repository, published.revision
    return graph, info
