"""Where each backbone's weights are published."""

from fashion_browser.inference.downloads import Published
from fashion_browser.inference.siglip.weights import PUBLISHED
from fashion_browser.jobs.job import BackboneName

CHECKPOINT = "model.safetensors"


def _timm(title: str, name: str, revision: str, size: int, checksum: str) -> Published:
    return Published(title, f"timm/{name}", revision, {CHECKPOINT: (size, checksum)}, name.partition(".")[0])


PRETRAINED: dict[BackboneName, Published] = {
    "siglip": PUBLISHED,
    "vgg16": _timm(
        "VGG-16",
        "vgg16.tv_in1k",
        "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
        553_432_986,
        "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
    ),
    "resnet50": _timm(
        "ResNet-50",
        "resnet50.a1_in1k",
        "767268603ca0cb0bfe326fa87277f19c419566ef",
        102_469_840,
        "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
    ),
    "resnet18": _timm(
        "ResNet-18",
        "resnet18.a1_in1k",
        "491b427b45c94c7fb0e78b5474cc919aff584bbf",
        46_807_446,
        "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    ),
}


def backbone_title(name: str) -> str:
    return next((published.title for own, published in PRETRAINED.items() if own == name), name)
