"""Turns trained modules into a model folder: checked ONNX graphs, search projections and the card."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from io import BytesIO
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from fashion_browser.arrays import unit
from fashion_browser.errors import TrainingError
from fashion_browser.files import sha256_hex, write_atomically
from fashion_browser.garments import PART_LANDMARKS, PARTS
from fashion_browser.imaging.colours import HISTOGRAM_SIZE
from fashion_browser.imaging.preprocess import Preprocessing
from fashion_browser.inference import card as names
from fashion_browser.inference.card import BackboneInfo, Calibration, ModelCard, TrainingRecord, VectorLayout
from fashion_browser.inference.learned import LearnedPhotos
from fashion_browser.inference.model import Model
from fashion_browser.inference.quantising import quantise
from fashion_browser.inference.runtime import Graph
from fashion_browser.inference.subjects import SubjectClassifier
from fashion_browser.jobs.job import TrainingJob
from fashion_browser.training.landmarks import LandmarkNetwork, Location, principal_axes
from fashion_browser.training.tags import TagClassifier, VectorSet, calibrate
from fashion_browser.translation import _

_OPSET = 18
_TOLERANCE, _INT8_TOLERANCE = 2e-3, 0.25  # Of each output's largest value.

Inputs = Mapping[str, Tensor]
FreeAxes = Mapping[str, Mapping[int, str]]  # For each input, the names of the axes whose size may vary.


@torch.no_grad()
def round_to_half(module: nn.Module) -> None:
    """Rounds matrices to float16, so that they take half the space and what is validated is exported."""
    for tensor in module.state_dict().values():
        if tensor.ndim > 1 and tensor.is_floating_point():
            tensor.copy_(tensor.half())


def export_landmarks(network: LandmarkNetwork, samples: Sequence[tuple[Tensor, Tensor]]) -> bytes:
    inputs = [{"tokens": tokens[:1], "pooled": pooled[:1]} for tokens, pooled in samples]
    # Always a second shape too, since a traced graph can hold the first one's sizes by mistake.
    inputs.append(inputs[0] | {"tokens": inputs[0]["tokens"][:, 2:]})
    return export_graph(network, inputs, Location._fields, {"tokens": {1: "rows", 2: "columns"}})


def export_graph(
    module: nn.Module,
    samples: Sequence[Inputs],
    outputs: Sequence[str],
    free_axes: FreeAxes,
    checked: int | None = None,
) -> bytes:
    """Returns the module as an ONNX graph, after checking that both agree on the samples.

    Outputs after the first `checked` ones aren't compared, since rounding may tip a choice in them.
    """
    round_to_half(module)
    graph = _compact(_trace(module, samples[0], outputs, free_axes))
    _verify(graph, module, samples, outputs[:checked])
    return graph


def export_int8(module: nn.Module, samples: Sequence[Inputs], outputs: Sequence[str]) -> bytes:
    """Returns a frozen backbone's int8 graph. Heads learn from this graph, so it need only be near."""
    arrays = ({name: values.numpy() for name, values in inputs.items()} for inputs in samples)
    graph = _compact(quantise(_trace(module, samples[0], outputs, {}), arrays))
    _verify(graph, module, samples[:1], outputs, _INT8_TOLERANCE)
    return graph


def _trace(module: nn.Module, inputs: Inputs, outputs: Sequence[str], free_axes: FreeAxes) -> bytes:
    module.eval()
    buffer = BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        # The tracing exporter takes a second where the newer one takes many, and needs no compiler stack.
        torch.onnx.export(
            module,
            tuple(inputs.values()),
            buffer,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes=dict(free_axes),
            opset_version=_OPSET,
            do_constant_folding=False,
            dynamo=False,
        )
    return buffer.getvalue()


@torch.no_grad()
def _verify(
    graph: bytes,
    module: nn.Module,
    samples: Sequence[Inputs],
    outputs: Sequence[str],
    share: float = _TOLERANCE,
) -> None:
    session = Graph(graph)
    for inputs in samples:
        results = session.run(**{name: values.contiguous().numpy() for name, values in inputs.items()})
        for name, tensor in zip(outputs, module(*inputs.values()), strict=False):
            result, expected = results[name], tensor.numpy()
            tolerance = share * np.abs(expected).max(initial=1e-3)
            # A share of cells near a point jumps when one cell crosses the line.
            tolerance = 0.05 if name.endswith("certainty") else tolerance
            if result.shape != expected.shape or not np.allclose(result, expected, 0, tolerance):
                reason = _(
                    "The exported model's {name} differ between ONNX Runtime and PyTorch, so it was not "
                    "saved; update both and resume the run."
                )
                raise TrainingError(reason.format(name=name))


def _compact(exported: bytes) -> bytes:
    """Returns the graph's bytes, with float16 for every matrix that loses nothing by it."""
    model = onnx.load_from_string(exported)
    graph, casts = model.graph, []
    for tensor in graph.initializer:
        values, name = numpy_helper.to_array(tensor), tensor.name
        is_matrix = values.dtype == np.float32 and values.ndim > 1
        if is_matrix and np.array_equal(values.astype(np.float16), values):
            tensor.CopyFrom(numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            casts.append(helper.make_node("Cast", [tensor.name], [name], to=TensorProto.FLOAT))
    nodes = [*casts, *graph.node]
    for node in nodes:
        node.ClearField("doc_string")  # Stack traces, with the paths of the machine that trained it.
    del graph.node[:]
    graph.node.extend(nodes)
    return model.SerializeToString()


_SETTINGS = {"backbone", "fine_tune", "epochs", "seed", "second_view"}


@dataclass
class ModelDraft:
    """Everything in a model but its classifier."""

    backbone: BackboneInfo
    preprocessing: Preprocessing
    layout: VectorLayout
    files: dict[str, bytes]
    terms: list[str] = field(default_factory=list)  # These two are inherited from a base model.
    data: list[str] = field(default_factory=list)
    scores: dict[str, float] = field(default_factory=dict)
    fine_tuned: bool = False
    finding: names.FoundClasses | None = None

    @property
    def subjects(self) -> SubjectClassifier | None:
        packed = self.files.get(names.SUBJECTS_FILE)
        return SubjectClassifier(**np.load(BytesIO(packed), allow_pickle=False)) if packed else None

    @classmethod
    def of(cls, model: Model) -> "ModelDraft":
        card = model.card
        of_classifier = (names.CLASSIFIER_FILE, names.COLOURS_FILE, names.CLASS_FINDER_FILE)
        reused = [name for name in names.MODEL_FILES if name in card.files and name not in of_classifier]
        files = {name: (model.folder / name).read_bytes() for name in reused}
        draft = cls(card.backbone, card.preprocessing, card.layout, files, card.terms, card.training.data)
        return replace(draft, fine_tuned=card.training.fine_tuned)


def pack_arrays(arrays: dict[str, np.ndarray]) -> bytes:
    buffer = BytesIO()
    np.savez_compressed(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def calibrated_card(
    draft: ModelDraft, classifier: TagClassifier, data: VectorSet, job: TrainingJob
) -> ModelCard:
    """Returns the model's card, after calibrating and scoring the classifier on the validation photos."""
    dataset, val = data.dataset, data.sample("val")
    round_to_half(classifier)
    calibration, scores = Calibration(), dict(draft.scores)
    if len(val):
        calibration = calibrate(classifier, data.logits(classifier, val), data.targets(val))
        scores |= data.scores(classifier, val, np.array(calibration.thresholds))
    calibration.other_categories = _other_categories(draft, data)
    return ModelCard(
        name=job.name,
        backbone=draft.backbone,
        preprocessing=draft.preprocessing,
        labels=dataset.schema,
        layout=draft.layout,
        calibration=calibration,
        finding=draft.finding,
        training=TrainingRecord(
            data=list(dict.fromkeys([*draft.data, dataset.name])),
            photos=len(np.unique(dataset.photo_of[dataset.rows_in("train")])),
            loss=job.loss,
            seed=job.seed,
            fine_tuned=draft.fine_tuned,
            fingerprint=job.fingerprint,
            settings=job.model_dump(include=_SETTINGS) | {"loss": job.loss},
        ),
        terms=[terms for terms in dict.fromkeys([*draft.terms, dataset.terms]) if terms],
        scores={name: round(value, 4) for name, value in scores.items()},
    )


def write_model(
    folder: Path, card: ModelCard, draft: ModelDraft, classifier: nn.Module, data: VectorSet
) -> None:
    """Writes the model's files. The card goes last, since until then the folder isn't a model."""
    vectors = data.inputs(data.readable("train")[:64])
    samples = [{"vectors": vectors[:1]}, {"vectors": vectors}]
    graph = export_graph(classifier, samples, ("categories", "attributes"), {"vectors": {0: "photos"}})
    learned = LearnedPhotos.of(data.dataset)
    files = draft.files | {names.CLASSIFIER_FILE: graph, names.LEARNED_FILE: learned.pack()}
    card.files = {name: sha256_hex(file) for name, file in files.items()}
    for name, file in files.items():
        write_atomically(folder / name, file)
    names.write_card(folder, card)
    for name in set(names.MODEL_FILES) - set(files):
        (folder / name).unlink(missing_ok=True)


def _other_categories(draft: ModelDraft, data: VectorSet) -> list[str]:
    """Returns the categories whose training photos or pieces are mostly not garments."""
    if not (subjects := draft.subjects) or not len(indices := data.sample("train")):
        return []
    vectors, layout = data.inputs(indices).numpy(), draft.layout
    # An accessory's piece has no garment block, though shoes on a person look like a garment.
    is_garment = subjects.shows_garment(vectors[:, layout.pooled]) & vectors[:, layout.garment].any(axis=1)
    labels = data.dataset.categories[data.rows[indices]]
    return [
        name
        for index, name in enumerate(data.dataset.schema.categories)
        if 2 * is_garment[labels == index].sum() < (labels == index).sum()
    ]


_CUT_SIZE, _PART_SIZE, _SUBJECT_DIRECTIONS = 256, 96, 80
_MOST_SAMPLES = 14_000
_COLOUR_SHARE = 0.33
_GARMENT_GAIN = 0.5


def search_arrays(data: VectorSet, subjects: np.ndarray | None = None) -> dict[str, np.ndarray]:
    """Fits the means and projections that turn stored vectors into search vectors. No label is read.

    `subjects` are text vectors of garments and other things, where the backbone has a text encoder.
    """
    indices = data.readable("train")[:_MOST_SAMPLES]
    layout, vectors = data.layout, data.inputs(indices).numpy()
    cut = np.hstack([unit(vectors[:, layout.pooled]), unit(vectors[:, layout.garment])])
    # Beside a pooled vector that was trained on captions, garment tokens only add noise.
    gains = np.where(np.arange(cut.shape[1]) < layout.pooled_size, 1, _GARMENT_GAIN * (subjects is None))
    emphasis = np.diag(gains.astype(np.float32))
    invariance = crop_invariance(cut @ emphasis, data.rows[indices])
    if subjects is not None:  # Doubles the directions that say what a thing is.
        directions = whitened_axes(unit(subjects.astype(np.float32)), _SUBJECT_DIRECTIONS, whitening=0)
        emphasis[layout.pooled, layout.pooled] += directions @ directions.T
    emphasis = emphasis @ invariance
    arrays = {
        "cut_mean": cut.mean(axis=0),
        "cut_axes": emphasis @ whitened_axes(cut @ emphasis, _CUT_SIZE, whitening=0.15),
        "colour_mean": np.zeros(HISTOGRAM_SIZE),
        "colour_axes": np.eye(HISTOGRAM_SIZE),
        "colour_share": np.array(_COLOUR_SHARE),
    }
    for part in PARTS:
        shown = vectors[:, layout.presence][:, PART_LANDMARKS[part]].max(axis=1) >= 0.5
        of_part = vectors[shown if shown.sum() > 1 else slice(None), layout.part(part)]
        arrays[f"{part}_mean"] = of_part.mean(axis=0)
        arrays[f"{part}_axes"] = whitened_axes(of_part, _PART_SIZE, whitening=0.3)
    return {name: values.astype(np.float16) for name, values in arrays.items()}


def differences_within(vectors: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Returns each vector's difference from the one before it in its group."""
    order = np.argsort(groups, kind="stable")
    return np.diff(vectors[order], axis=0)[np.diff(groups[order]) == 0]


def crop_invariance(vectors: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Returns a matrix that shrinks the directions in which two crops of one photo differ.

    With too few such pairs, it is the identity.
    """
    differences = differences_within(vectors, rows)
    if len(differences) < vectors.shape[1]:
        return np.eye(vectors.shape[1], dtype=np.float32)
    variances, axes = np.linalg.eigh(differences.T @ differences)
    return axes * (variances / variances.mean() + 0.3) ** -0.25


def whitened_axes(samples: np.ndarray, size: int, whitening: float) -> np.ndarray:
    centred = torch.from_numpy(samples - samples.mean(axis=0))
    return principal_axes(centred, min(size, samples.shape[1]), whitening).numpy()
