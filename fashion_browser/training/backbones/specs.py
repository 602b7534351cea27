"""The list of backbones, and from a job's choice to a module and its graph."""

import hashlib
from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from fashion_browser.inference.card import BackboneInfo
from fashion_browser.jobs.job import BackboneName
from fashion_browser.jobs.pretrained import CHECKPOINT, PRETRAINED
from fashion_browser.training.backbones.resnet import resnet_spec
from fashion_browser.training.backbones.spec import BackboneSpec
from fashion_browser.training.backbones.tiny import TINY
from fashion_browser.training.backbones.vgg import VGG16
from fashion_browser.training.fitting.run import Run
from fashion_browser.training.saving.export import export_graph, export_int8
from fashion_browser.training.siglip.spec import SIGLIP_SPEC
from fashion_browser.translation import _

SPECS: dict[BackboneName, BackboneSpec] = {
    "siglip": SIGLIP_SPEC,
    "vgg16": VGG16,
    "resnet50": resnet_spec("resnet50", 2048),
    "resnet18": resnet_spec("resnet18", 512),
    "tiny": TINY,
}
_OUTPUTS = ("tokens", "pooled")


def build_backbone(run: Run) -> nn.Module:
    """Downloads its weights if need be, unless the run is only being timed."""
    job, checkpoint = run.job, None
    published = PRETRAINED.get(job.backbone)
    if published and (job.task != "estimate" or published.is_ready(job.backbone_dir)):
        progress = run.progress(_("Downloading the weights of {name}, in MB").format(name=published.title))
        published.download(lambda done, total: progress(done // 10**6, total // 10**6), job.backbone_dir)
        checkpoint = published.checked_file(CHECKPOINT, job.backbone_dir)
    torch.manual_seed(0)  # Whatever is random in it is the same in every run, so that runs share a cache.
    return SPECS[job.backbone].build(checkpoint).eval()


def export_backbone(
    module: nn.Module, name: BackboneName, typical: Sequence[np.ndarray] = ()
) -> tuple[bytes, BackboneInfo]:
    """With `typical` photos, the graph is in eight bits that span what those photos give."""
    if typical:
        graph = export_int8(module, [{"pixels": torch.from_numpy(one[None])} for one in typical], _OUTPUTS)
    else:
        side = SPECS[name].preprocessing.side
        pixels = torch.randn(2, 1, 3, side, side, generator=torch.Generator().manual_seed(0)).clamp(-1, 1)
        graph = export_graph(module, [{"pixels": sample} for sample in pixels], _OUTPUTS, {})
    info = BackboneInfo(name=name, checksum=hashlib.sha256(graph).hexdigest())
    if published := PRETRAINED.get(name):
        info.source, info.revision = published.repository, published.revision
    return graph, info
