"""What the app and the trainer share: the job file, the events that come back, and the backbones' sources."""

from pathlib import Path
from typing import Annotated, Literal, get_args

from pydantic import BaseModel, Field, TypeAdapter

from fashion_browser.inference.downloads import Published
from fashion_browser.inference.siglip.weights import PUBLISHED

LossName = Literal["bce", "weighted", "focal", "w1", "w2", "cost-sensitive"]
# "tiny" is a small random network, for trying the trainer in seconds.
BackboneName = Literal["siglip", "vgg16", "resnet50", "resnet18", "tiny"]
LOSSES: tuple[LossName, ...] = get_args(LossName)
BACKBONES: tuple[BackboneName, ...] = get_args(BackboneName)
AS_IN_THE_PAPER = {"backbone": "vgg16", "loss": "cost-sensitive"}
FOLDS = 3  # Each then learns from two thirds of the photos, about as many as the model itself.

# Inside a job's `out` folder.
WORK_FOLDER = "work"  # Checkpoints, the job file and the dataset's snapshot.
BASELINE_FOLDER = "baseline"  # The plain BCE model, when asked for.
CROSS_VALIDATION_FILE = "cross-validation.npz"  # In the work folder.
ABLATION_FIGURES, ABLATION_TABLES, ABLATION_PLOT = "results.json", "results.md", "long-tail.svg"


class TrainingJob(BaseModel):
    """Everything that the trainer process needs to know."""

    task: Literal["train", "ablate", "rivals", "estimate"] = "train"
    dataset: Path  # A snapshot (`save_snapshot`) in which every row has a split.
    out: Path
    name: str = "My model"
    fingerprint: str = ""  # Of the dataset, as it was split.
    loss: LossName = "cost-sensitive"
    backbone: BackboneName = "siglip"
    fine_tune: bool = False
    epochs: int | None = Field(default=None, ge=1)  # None lets the trainer choose.
    seed: int = Field(default=0, ge=0)
    repeats: int = Field(default=3, ge=1)  # The seeds that an ablation tries, from `seed` on.
    resume: bool = False
    compare_bce: bool = False
    cross_validate: bool = False  # On `vectors`, where too few photos are held out to score every label.
    # Adds a mirrored crop of every training photo to a frozen run, which doubles the backbone's work.
    second_view: bool = False
    boxed_view: bool = False  # One more of each photo that has a box.
    # Where landmarks come from, if not from the dataset. With `vectors`, its landmark head is kept and only
    # classifiers are trained; any other run learns from its predictions.
    base_model: Path | None = None
    # An .npy of the base model's stored vectors, NaN for an unreadable photo: one for each row, and then
    # perhaps one for each of `main_rows`, of its whole photo.
    vectors: Path | None = None
    finds_classes: bool = False  # With `vectors`, also learns to find what the boxes mark.
    backbone_dir: Path | None = None
    cache_limit_gb: float = Field(default=20, gt=0)

    @property
    def cache_limit_bytes(self) -> int:
        return int(self.cache_limit_gb * 1e9)


class Step(BaseModel):
    """The progress of one stage. Like every event, the trainer prints it as a line of JSON."""

    event: Literal["progress"] = "progress"
    stage: str  # Words fit to show, such as "Reading photos".
    done: int
    total: int
    seconds_left: float | None = None  # In this stage.


class Epoch(BaseModel):
    event: Literal["epoch"] = "epoch"
    curve: str  # "landmarks", "tags", "tags (plain BCE)", "finding" or "fine-tuning", in English.
    epoch: int  # From 1.
    epochs: int
    loss: float
    metric: str  # What `validation` measures.
    validation: float | None  # None where there are no validation photos.


class Note(BaseModel):
    event: Literal["note"] = "note"
    message: str


class TrainingEstimate(BaseModel):
    """The answer to an "estimate" job, from timing a few steps on this machine."""

    event: Literal["estimate"] = "estimate"
    seconds: float
    disk_bytes: int
    download_bytes: int = 0


class Finished(BaseModel):
    event: Literal["finished"] = "finished"
    out: Path
    stopped: bool = False  # Stopped on request; the job can be resumed.
    has_model: bool = True  # False when stopped before there was a checkpoint to export.
    scores: dict[str, float] = {}  # On the validation photos.


class Failed(BaseModel):
    event: Literal["failed"] = "failed"
    message: str


Event = Annotated[Step | Epoch | Note | TrainingEstimate | Finished | Failed, Field(discriminator="event")]
parse_event = TypeAdapter[Event](Event).validate_json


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
    return next((published.title for backbone, published in PRETRAINED.items() if backbone == name), name)
