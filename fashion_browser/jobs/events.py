"""What the trainer prints: one JSON object a line."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter


class Step(BaseModel):
    event: Literal["progress"] = "progress"
    stage: str  # Words fit to show, such as "Reading photos".
    done: int
    total: int
    seconds_left: float | None = None  # In this stage.


class Epoch(BaseModel):
    event: Literal["epoch"] = "epoch"
    curve: str  # "landmarks", "tags", "tags (plain BCE)" or "fine-tuning". Translated only when shown.
    epoch: int  # From 1.
    epochs: int
    loss: float
    metric: str  # What `validation` measures.
    validation: float | None  # None where there are no validation photos.


class Note(BaseModel):
    event: Literal["note"] = "note"
    message: str


class Estimate(BaseModel):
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


Event = Annotated[Step | Epoch | Note | Estimate | Finished | Failed, Field(discriminator="event")]
_EVENT: TypeAdapter[Event] = TypeAdapter(Event)


def parse_event(line: str | bytes) -> Event:
    return _EVENT.validate_json(line)
