"""The job file: everything that the trainer process needs to know."""

from pathlib import Path
from typing import Literal, get_args

from pydantic import BaseModel, Field

LossName = Literal["bce", "weighted", "focal", "w1", "w2", "cost-sensitive"]
# "tiny" is a small random network, for trying the trainer in seconds.
BackboneName = Literal["siglip", "vgg16", "resnet50", "resnet18", "tiny"]
LOSSES: tuple[LossName, ...] = get_args(LossName)
BACKBONES: tuple[BackboneName, ...] = get_args(BackboneName)
AS_IN_THE_PAPER = {"backbone": "vgg16", "loss": "cost-sensitive"}

# Inside a job's `out` folder.
WORK_FOLDER = "work"  # Checkpoints, the job file and the dataset's snapshot.
BASELINE_FOLDER = "baseline"  # The plain BCE model, when asked for.
ABLATION_FIGURES, ABLATION_TABLES, ABLATION_PLOT = "results.json", "results.md", "long-tail.svg"


class TrainingJob(BaseModel):
    task: Literal["train", "ablate", "rivals", "estimate"] = "train"
    dataset: Path  # A snapshot (datasets.snapshot) in which every row has a split.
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
    # Adds a mirrored crop of every training photo to a frozen run, which doubles the backbone's work.
    second_view: bool = False
    boxed_view: bool = False  # One more of each photo that has a box.
    # Where landmarks come from, if not from the dataset. A frozen run on this model's backbone keeps
    # its landmark head and trains only classifiers; any other run learns from its predictions.
    base_model: Path | None = None
    # An .npy of the base model's stored vectors, NaN for an unreadable photo: one for each row, and then
    # perhaps one for each of `boxes.main_rows`, of its whole photo. Without it the trainer computes them.
    vectors: Path | None = None
    backbone_dir: Path | None = None
    cache_limit_gb: float = Field(default=20, gt=0)
