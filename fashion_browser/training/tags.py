"""The paper's module 3: the classifier of categories and attributes, its losses, training and calibration."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar
from zipfile import BadZipFile

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor, nn
from torch.nn import functional

from fashion_browser import vocabulary
from fashion_browser.arrays import chunks, unit
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.metrics import decide_attributes, headline_scores
from fashion_browser.errors import CancelledError, TrainingError
from fashion_browser.files import atomic_write
from fashion_browser.garments import PART_LANDMARKS, PARTS, LabelSchema, label_key
from fashion_browser.inference.card import Calibration, VectorLayout
from fashion_browser.inference.siglip.text import text_encoder
from fashion_browser.inference.siglip.weights import REVISION
from fashion_browser.jobs.job import LossName
from fashion_browser.locations import cache_dir
from fashion_browser.training.fitting import Run, Stage, fit, shuffled_batches
from fashion_browser.translation import N_, _


@dataclass(frozen=True)
class ClassifierShape:
    # The weight of each block beside the pooled vector. At full weight they overfit.
    garment_gain: float = 0.4
    part_gain: float = 0.4
    hidden: int = 256
    dropout: float = 0.3
    softmax: bool = True  # For one-of-N outputs. Otherwise every output is a sigmoid, as in the paper.
    sigmoid_attributes: bool = False  # Or only the attributes are.


def one_of_n_columns(schema: LabelSchema) -> dict[str, slice]:
    """Returns the output columns of the category and of each one-of-N group. Categories come first."""
    count = len(schema.categories)
    columns = {"category": slice(0, count)} if count else {}
    for group, span in zip(schema.groups, schema.group_columns, strict=True):
        if group.exclusive and group.values:
            columns[f"attribute {group.name}"] = slice(count + span.start, count + span.stop)
    return columns


def _outside(spans: dict[str, slice], outputs: int) -> Tensor:
    """Returns a mask of the outputs that are in none of these columns."""
    mask = torch.ones(outputs, dtype=torch.bool)
    for columns in spans.values():
        mask[columns] = False
    return mask


class TagClassifier(nn.Module):
    """Scores categories and attributes from stored vectors alone."""

    mean: Tensor
    gains: Tensor
    text: Tensor
    text_bias: Tensor
    scale: Tensor
    shift: Tensor

    def __init__(self, layout: VectorLayout, schema: LabelSchema, shape: ClassifierShape) -> None:
        super().__init__()
        self.layout, self.schema, self.shape = layout, schema, shape
        softmax_schema = replace(schema, groups=()) if shape.sigmoid_attributes else schema
        self.softmax_columns = one_of_n_columns(softmax_schema) if shape.softmax else {}
        inputs, self.outputs = layout.learned.stop, len(schema.categories) + len(schema.attributes)
        self.is_sigmoid = _outside(self.softmax_columns, self.outputs)
        self.linear = nn.Linear(inputs, self.outputs)
        last = nn.Linear(shape.hidden, self.outputs, bias=False)
        self.deep = nn.Sequential(nn.Linear(inputs, shape.hidden), nn.GELU(), nn.Dropout(0.5), last)
        for parameter in (self.linear.weight, self.linear.bias, last.weight):
            nn.init.zeros_(parameter)
        self.register_buffer("mean", torch.zeros(inputs))
        self.register_buffer("gains", torch.ones(inputs))
        # The prior that training starts from: each label's text vector, scaled, and its base rate.
        self.register_buffer("text", torch.zeros(layout.pooled_size, self.outputs))
        self.register_buffer("text_bias", torch.zeros(self.outputs))
        # Calibration.
        self.register_buffer("scale", torch.ones(self.outputs))
        self.register_buffer("shift", torch.zeros(self.outputs))

    def forward(self, vectors: Tensor) -> tuple[Tensor, Tensor]:
        """Returns calibrated probabilities of the categories and of the attributes."""
        scores = self.probabilities(self.logits(vectors))
        count = len(self.schema.categories)
        return scores[:, :count], scores[:, count:]

    def logits(self, vectors: Tensor) -> Tensor:
        blocks = self.blocks(vectors)
        inputs = self.inputs(blocks)
        prior = blocks[:, self.layout.pooled] @ self.text + self.text_bias
        return prior + self.linear(inputs) + self.deep(inputs)

    def inputs(self, blocks: Tensor) -> Tensor:
        inputs = (blocks - self.mean) * self.gains
        if self.training:
            kept = torch.rand_like(inputs) >= self.shape.dropout
            inputs = inputs * kept / (1 - self.shape.dropout)
        return inputs

    def probabilities(self, logits: Tensor) -> Tensor:
        logits = logits * self.scale + self.shift
        pieces, done = [], 0
        for columns in self.softmax_columns.values():
            pieces += [logits[:, done : columns.start].sigmoid(), logits[:, columns].softmax(1)]
            done = columns.stop
        return torch.cat([*pieces, logits[:, done:].sigmoid()], dim=1)

    @torch.no_grad()
    def fit_input_scale(self, vectors: Tensor) -> None:
        layout, shape, blocks = self.layout, self.shape, self.blocks(vectors)
        self.mean.copy_(blocks.mean(0))
        spread = blocks.std(0, correction=0)
        gains = [(layout.pooled, 1.0), (layout.garment, shape.garment_gain)]
        gains += [(layout.part(part), shape.part_gain) for part in PARTS]
        for block, gain in [*gains, (layout.presence, shape.part_gain / 2)]:
            # Halfway to equal variances: the weak directions hold both detail and noise.
            evened = (spread[block] + 0.1 * spread[block].mean() + 1e-6) ** -0.5
            self.gains[block] = 16 * gain * evened / (spread[block] * evened).norm().clamp(min=0.3)

    def blocks(self, vectors: Tensor) -> Tensor:
        """Returns the vectors with each block at unit length, and each part scaled by its presence."""
        layout = self.layout
        presence = vectors[:, layout.presence]
        whole = [functional.normalize(vectors[:, block], dim=1) for block in (layout.pooled, layout.garment)]
        parts = [
            functional.normalize(vectors[:, layout.part(part)], dim=1)
            * presence[:, list(PART_LANDMARKS[part])].amax(1, keepdim=True)
            for part in PARTS
        ]
        return torch.cat([*whole, *parts, presence], dim=1)


_FOCAL_GAMMA = 2


def sigmoid_loss(
    name: LossName, logits: Tensor, targets: Tensor, frequencies: Tensor, weights: Tensor | float = 1
) -> Tensor:
    """Returns the named loss for yes-or-no labels.

    `targets` are 1, 0, or negative where unknown. `frequencies` is each label's share of positives.
    `weights` are under 1 for targets that are only likely.
    """
    truth = targets.clamp(min=0).to(logits.dtype)
    entropy = functional.binary_cross_entropy_with_logits(logits, truth, reduction="none")
    frequency = torch.where(truth > 0, frequencies, 1 - frequencies)
    return _weighted_mean(name, entropy, frequency, outcomes=2, known=weights * (targets >= 0))


def softmax_loss(name: LossName, logits: Tensor, targets: Tensor, frequencies: Tensor) -> Tensor:
    """Returns the named loss for a choice of one class.

    `targets` are class numbers, negative where unknown. `frequencies` is each class's share.
    """
    truth = targets.clamp(min=0)
    entropy = functional.cross_entropy(logits, truth, reduction="none")
    outcomes = int((frequencies > 0).sum())
    return _weighted_mean(name, entropy, frequencies[truth], outcomes, known=targets >= 0)


def _weighted_mean(
    name: LossName, entropy: Tensor, frequency: Tensor, outcomes: int, known: Tensor
) -> Tensor:
    """Returns the mean of cross-entropy under the loss's weights. The paper's are w1 + w2."""
    miss = 1 - torch.exp(-entropy)  # |y − p|
    fixed, dynamic = 1 - frequency, miss.detach()
    match name:
        case "bce":
            weight = torch.ones_like(entropy)
        case "weighted":  # Inverse frequency, scaled to average 1 over the training set.
            weight = 1 / (max(outcomes, 1) * frequency.clamp(min=1e-6))
        case "focal":  # Class-weighted, and with its gradient through the factor, as published.
            weight = fixed * miss**_FOCAL_GAMMA
        case "w1":
            weight = fixed
        case "w2":
            weight = dynamic
        case "cost-sensitive":
            weight = fixed + dynamic
    return (weight * entropy * known).sum() / known.sum().clamp(min=1)


_ROWS_AT_ONCE = 8192


def label_targets(dataset: Dataset, rows: np.ndarray) -> Tensor:
    """Returns (rows, outputs) of 1, 0 or UNKNOWN: the categories, then the attributes."""
    categories = dataset.categories[rows, None]
    numbers = np.arange(len(dataset.schema.categories))
    one_hot = np.where(categories == UNKNOWN, UNKNOWN, categories == numbers)
    return torch.from_numpy(np.hstack([one_hot.astype(np.int8), dataset.attributes[rows]]))


def label_weights(dataset: Dataset, attribute_weights: np.ndarray | None, rows: np.ndarray) -> Tensor | None:
    """Returns the weight of each of `label_targets`, or None where all count alike."""
    if attribute_weights is None:
        return None
    weights = torch.from_numpy(attribute_weights[rows]).float()
    return functional.pad(weights, (len(dataset.schema.categories), 0), value=1)


def _class_numbers(targets: Tensor) -> Tensor:
    true = targets == 1
    return torch.where(true.any(1), true.float().argmax(1), UNKNOWN)


def label_counts(dataset: Dataset, rows: np.ndarray) -> tuple[Tensor, Tensor]:
    """Returns, for each output, how many photos have the label, and for how many it is known."""
    positives, known = torch.zeros(2, len(dataset.schema.categories) + len(dataset.schema.attributes))
    for batch in chunks(rows, _ROWS_AT_ONCE):
        targets = label_targets(dataset, batch)
        positives += (targets == 1).sum(0)
        known += (targets >= 0).sum(0)
    return positives, known


def tag_loss(
    name: LossName,
    classifier: TagClassifier,
    counts: tuple[Tensor, Tensor],
    softmax_name: LossName | None = None,
) -> Callable[..., Tensor]:
    """Returns a function that sums the named loss over the category and each attribute group.

    `counts` are the training photos' `label_counts`. `softmax_name` is another loss for the one-of-N choices.
    """
    positives, known = counts
    shares = positives / known.clamp(min=1)

    def loss(logits: Tensor, targets: Tensor, weights: Tensor | None = None) -> Tensor:
        logits, frequencies, terms = logits.float(), shares.to(logits.device), []
        for span in classifier.softmax_columns.values():
            labels = _class_numbers(targets[:, span])
            terms.append(softmax_loss(softmax_name or name, logits[:, span], labels, frequencies[span]))
        if count := int(classifier.is_sigmoid.sum()):
            mask = classifier.is_sigmoid.to(logits.device)
            certainty = 1 if weights is None else weights[:, mask]
            mean = sigmoid_loss(name, logits[:, mask], targets[:, mask], frequencies[mask], certainty)
            terms.append(count * mean)  # A mean over many labels would hardly count beside a softmax.
        return torch.stack(terms).sum()

    return loss


def _softmax_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    return functional.cross_entropy(logits, _class_numbers(targets), ignore_index=UNKNOWN, reduction="sum")


def _sigmoid_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    truth, known = targets.clamp(min=0).float(), (targets != UNKNOWN).float()
    return functional.binary_cross_entropy_with_logits(logits, truth, known, reduction="sum")


_THRESHOLDS = torch.arange(0.05, 0.951, 0.05)
_ENOUGH_POSITIVES = 10


def calibrate(classifier: TagClassifier, logits: Tensor, targets: Tensor) -> Calibration:
    """Fits the classifier's scale and shift to validation `logits`, which weighted losses distort."""
    temperatures = {}
    for name, columns in classifier.softmax_columns.items():
        classifier.scale[columns] = scale = softmax_scale(logits[:, columns], targets[:, columns])
        temperatures[name] = round(1 / scale, 4)
    if (mask := classifier.is_sigmoid).any():
        raw, truth = logits[:, mask], targets[:, mask]
        log_scale, shift = minimise(lambda line: _sigmoid_entropy(raw * line[0].exp() + line[1], truth), 2)
        scale = float(np.exp(log_scale))
        classifier.scale[mask], classifier.shift[mask] = scale, float(shift)
        temperatures["tags"] = round(1 / scale, 4)
    count = len(classifier.schema.categories)
    thresholds = best_thresholds(classifier.probabilities(logits)[:, count:], targets[:, count:]).tolist()
    return Calibration(temperatures=temperatures, thresholds=[round(value, 2) for value in thresholds])


def best_thresholds(scores: Tensor, targets: Tensor) -> Tensor:
    """Returns each label's threshold with the best F1. Labels with few positives share one."""
    true, known = targets == 1, targets >= 0
    positives = true.sum(0)
    if not positives.any():
        return torch.full((scores.shape[1],), 0.5)
    decisions = ((scores >= threshold) & known for threshold in _THRESHOLDS)
    f1 = torch.stack([2 * (yes & true).sum(0) / (yes.sum(0) + positives).clamp(min=1) for yes in decisions])
    f1 -= 1e-3 * (_THRESHOLDS[:, None] - 0.5).abs()  # Ties go to the middle.
    shared = f1[:, positives > 0].mean(1).argmax()
    return _THRESHOLDS[torch.where(positives >= _ENOUGH_POSITIVES, f1.argmax(0), shared)]


def softmax_scale(logits: Tensor, targets: Tensor) -> float:
    """Returns the factor on one choice's logits that fits its targets best."""
    return float(np.exp(minimise(lambda values: _softmax_entropy(logits * values[0].exp(), targets), 1)[0]))


def minimise(loss: Callable[[Tensor], Tensor], size: int) -> np.ndarray:
    """Returns the `size` values, pulled towards 0, at which a summed loss is least."""

    def with_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        values = torch.tensor(point, dtype=torch.float32, requires_grad=True)
        # The pull to "no change" matters only where a few photos, all right, would ask for certainty.
        total = loss(values) + 2 * values.square().sum()
        return total.item(), torch.autograd.grad(total, values)[0].double().numpy()

    return minimize(with_gradient, np.zeros(size), jac=True, method="L-BFGS-B", bounds=[(-4, 4)] * size).x


def label_vectors(schema: LabelSchema, backbone_dir: Path | None = None) -> np.ndarray:
    """Returns (outputs, 768) text vectors of the labels' names: the categories, then the attributes."""
    prompts = [[f"a fashion photo of a {_in_words(name)}"] for name in schema.categories]
    prompts += [[f"a fashion photo of {_in_words(name)} clothing"] for name in schema.attributes]
    return prompt_vectors(prompts, backbone_dir)


def _in_words(label: str) -> str:
    """Returns "plaid" for the vocabulary's `lattice`, and any other name as it is."""
    return word.name if (word := vocabulary.labels().get(label)) else label_key(label)


def _encoded(texts: Sequence[str], backbone_dir: Path | None) -> np.ndarray:
    """Returns the texts' vectors. They are cached on disk, since each takes a tenth of a second."""
    file, known = cache_dir() / "backbone" / f"texts-{REVISION[:12]}.npz", {}
    with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile), np.load(file) as arrays:
        known = dict(zip(arrays["texts"].tolist(), arrays["vectors"], strict=True))
    if missing := [text for text in dict.fromkeys(texts) if text not in known]:
        known.update(zip(missing, text_encoder(backbone_dir).encode(missing), strict=True))
        with suppress(OSError), atomic_write(file) as out:
            np.savez(out, texts=list(known), vectors=list(known.values()))
    return np.stack([known[text] for text in texts])


def prompt_vectors(prompts: Sequence[Sequence[str]], backbone_dir: Path | None = None) -> np.ndarray:
    """Returns one unit text vector for each list of phrasings."""
    encoded = _encoded([text for phrasings in prompts for text in phrasings], backbone_dir)
    starts = np.cumsum([0, *map(len, prompts[:-1])])
    return unit(np.add.reduceat(encoded, starts))


TAG_BATCH = 128
LEARNING_RATE = 4e-4
# Every row of a study tries these rates, for this long.
STUDY_RATES, STUDY_EPOCHS = (LEARNING_RATE, 3 * LEARNING_RATE, 9 * LEARNING_RATE), 12
_WEIGHT_DECAY = 0.5
_MOST_SAMPLES = 8192
_VECTORS_AT_ONCE = 2048
_TEXT_SCALES = (0, 25, 50, 75, 100, 125)
TAGS = N_("tags")

AnyClassifier = TypeVar("AnyClassifier", bound=TagClassifier)


@dataclass(frozen=True, eq=False)
class VectorSet:
    """Stored vectors, which may stay on disk, with the dataset row that each belongs to."""

    dataset: Dataset
    layout: VectorLayout
    vectors: np.ndarray
    rows: np.ndarray
    attribute_weights: np.ndarray | None = None  # By dataset row, where some labels are only likely.

    def readable(self, split: str) -> np.ndarray:
        """Returns the indices in `vectors` of the split's readable photos."""
        wanted = np.array(self.dataset.splits) == split
        return np.flatnonzero(wanted[self.rows] & ~np.isnan(self.vectors[:, 0]))

    def usable(self, split: str) -> np.ndarray:
        """Returns the indices in `vectors` of the split's readable photos that have a label."""
        has_attribute = self.dataset.attributes.max(axis=1, initial=UNKNOWN) != UNKNOWN
        labelled = has_attribute | (self.dataset.categories != UNKNOWN)
        indices = self.readable(split)
        return indices[labelled[self.rows[indices]]]

    def training_on(self, mask: np.ndarray) -> "VectorSet":
        """Returns the set with the dataset rows of `mask` as its train split, and no other split."""
        return replace(self, dataset=replace(self.dataset, splits=np.where(mask, "train", "").tolist()))

    def train_counts(self) -> tuple[Tensor, Tensor]:
        """Returns the `label_counts` of the rows that can be learned from."""
        return label_counts(self.dataset, np.unique(self.rows[self.usable("train")]))

    def inputs(self, indices: np.ndarray) -> Tensor:
        return torch.from_numpy(np.asarray(self.vectors[indices, self.layout.learned])).float()

    def targets(self, indices: np.ndarray) -> Tensor:
        return label_targets(self.dataset, self.rows[indices])

    def weights(self, indices: np.ndarray) -> Tensor | None:
        return label_weights(self.dataset, self.attribute_weights, self.rows[indices])

    def sample(self, split: str) -> np.ndarray:
        indices = self.usable(split)
        return indices[:: math.ceil(len(indices) / _MOST_SAMPLES) or 1]

    @torch.no_grad()
    def logits(self, classifier: TagClassifier, indices: np.ndarray) -> Tensor:
        batches = np.array_split(indices, len(indices) // _VECTORS_AT_ONCE + 1)
        return torch.cat([classifier.logits(self.inputs(batch)) for batch in batches])

    def scores(
        self, classifier: TagClassifier, indices: np.ndarray, thresholds: np.ndarray | float = 0.5
    ) -> dict[str, float]:
        probabilities = classifier.probabilities(self.logits(classifier, indices)).numpy()
        schema = self.dataset.schema
        categories, attributes = np.hsplit(probabilities, [len(schema.categories)])
        present = decide_attributes(schema, attributes, thresholds)
        return headline_scores(self.dataset.take(self.rows[indices]), categories, attributes, present)


def new_classifier(
    data: VectorSet, shape: ClassifierShape, text: np.ndarray | None, seed: int
) -> TagClassifier:
    torch.manual_seed(seed)
    return initialise(TagClassifier(data.layout, data.dataset.schema, shape), data, text)


@torch.no_grad()
def initialise(classifier: AnyClassifier, data: VectorSet, text: np.ndarray | None) -> AnyClassifier:
    """Fits the classifier's input scales, and starts each label from its base rate and its text vector.

    The text is most of what a rare label has. It is scaled by how well it predicts these labels, so names
    like "A17" get none.
    """
    if not len(sample := data.sample("train")):
        if classifier.outputs:
            raise TrainingError(_("No readable training photo has a label; check the labels and the split."))
        return classifier.eval()
    vectors, targets = data.inputs(sample), data.targets(sample)
    classifier.fit_input_scale(vectors)
    positives, known = data.train_counts()
    rate = (positives + 0.5) / (known + 1)
    classifier.text_bias.copy_(torch.where(classifier.is_sigmoid, rate.logit(), rate.log()))
    if text is not None:
        directions = torch.from_numpy(text).T
        cosines = functional.normalize(vectors[:, classifier.layout.pooled], dim=1) @ directions
        scales = _text_scales(classifier.schema, cosines - cosines.mean(0), rate, targets)
        classifier.text.copy_(directions * scales)
        classifier.text_bias.sub_(cosines.mean(0) * scales)
    return classifier.eval()


def _text_scales(schema: LabelSchema, cosines: Tensor, rate: Tensor, targets: Tensor) -> Tensor:
    """Returns each output's best factor on its centred cosines: one a choice, and one for all the rest."""

    def best(entropy: Callable[[Tensor, Tensor], Tensor], bias: Tensor, columns: slice | Tensor) -> int:
        scores, truth = cosines[:, columns], targets[:, columns]
        return min(_TEXT_SCALES, key=lambda scale: float(entropy(scale * scores + bias[columns], truth)))

    scales, choices = torch.zeros(len(rate)), one_of_n_columns(schema)
    for columns in choices.values():
        scales[columns] = best(_softmax_entropy, rate.log(), columns)
    rest = _outside(choices, len(rate))
    scales[rest] = best(_sigmoid_entropy, rate.logit(), rest)
    return scales


def default_epochs(examples: int) -> int:
    return 20 if examples < 30_000 else 8


def tag_stage(
    classifier: TagClassifier, data: VectorSet, loss: LossName, epochs: int | None = None, curve: str = TAGS
) -> Stage:
    train, val = data.usable("train"), data.sample("val")
    loss_of = tag_loss(loss, classifier, data.train_counts())
    # A small dataset takes small batches, or an epoch would be a single step.
    size = int(np.clip(len(train) // 24, 4, TAG_BATCH))
    return Stage(
        curve=curve,
        model=classifier,
        epochs=epochs or default_epochs(len(train)),
        learning_rate=LEARNING_RATE,
        weight_decay=_WEIGHT_DECAY,
        batches=lambda rng: shuffled_batches(train, size, rng),
        loss=lambda batch: loss_of(
            classifier.logits(data.inputs(batch)), data.targets(batch), data.weights(batch)
        ),
        validate=lambda: accuracy(data.scores(classifier, val)) if len(val) else None,
        metric=accuracy_name(classifier),
    )


def trained_classifier(
    data: VectorSet, shape: ClassifierShape, text: np.ndarray | None, run: Run, rate: float = LEARNING_RATE
) -> TagClassifier:
    """Trains a classifier with the job's loss, seed and epochs, and with no validation or checkpoint."""
    classifier = new_classifier(data, shape, text, run.job.seed)
    stage = tag_stage(classifier, data, run.job.loss, run.job.epochs)
    if not fit(replace(stage, learning_rate=rate, validate=lambda: None, checkpointed=False), run):
        raise CancelledError
    return classifier


def accuracy(scores: dict[str, float]) -> float | None:
    """Returns the mean accuracy of the one-of-N choices or, if there are none, the attributes' F1."""
    known = [scores[name] for name in ("category_top1", "attribute_accuracy") if name in scores]
    return float(np.mean(known)) if known else scores.get("attribute_macro_f1")


def accuracy_name(classifier: TagClassifier) -> str:
    return N_("accuracy") if one_of_n_columns(classifier.schema) else N_("macro-F1")
