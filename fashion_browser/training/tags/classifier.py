"""Module 3: categories and attributes, from stored vectors alone."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from fashion_browser.garments import PART_LANDMARKS, PARTS, LabelSchema
from fashion_browser.inference.card import VectorLayout


@dataclass(frozen=True)
class ClassifierShape:
    # How loudly each block speaks beside the pooled vector. At full voice they overfit.
    garment_gain: float = 0.4
    part_gain: float = 0.4
    hidden: int = 256
    dropout: float = 0.3
    softmax: bool = True  # For one-of-N outputs. Otherwise every output is a sigmoid, as in the paper.
    sigmoid_attributes: bool = False  # Or only the attributes are.


def one_of_n_columns(schema: LabelSchema) -> dict[str, slice]:
    """Within all outputs, categories first: those of each choice of one among several."""
    count = len(schema.categories)
    columns = {"category": slice(0, count)} if count else {}
    for group, own in zip(schema.groups, schema.group_columns, strict=True):
        if group.exclusive and group.values:
            columns[f"attribute {group.name}"] = slice(count + own.start, count + own.stop)
    return columns


class Classifier(nn.Module):
    mean: Tensor
    gains: Tensor
    text: Tensor
    text_bias: Tensor
    scale: Tensor
    shift: Tensor

    def __init__(self, layout: VectorLayout, schema: LabelSchema, shape: ClassifierShape) -> None:
        super().__init__()
        self.layout, self.schema, self.shape = layout, schema, shape
        self.softmax_columns = one_of_n_columns(schema) if shape.softmax else {}
        if shape.sigmoid_attributes:
            self.softmax_columns = {
                name: own for name, own in self.softmax_columns.items() if name == "category"
            }
        inputs, self.outputs = layout.learned.stop, len(schema.categories) + len(schema.attributes)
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
        """Calibrated probabilities of the categories and of the attributes."""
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
        voices = [
            (layout.pooled, 1.0),
            (layout.garment, shape.garment_gain),
            (layout.presence, shape.part_gain / 2),
        ]
        for block, gain in [*voices, *((layout.part(part), shape.part_gain) for part in PARTS)]:
            # Halfway to equal variances: the weak directions hold both detail and noise.
            evened = (spread[block] + 0.1 * spread[block].mean() + 1e-6) ** -0.5
            self.gains[block] = 16 * gain * evened / (spread[block] * evened).norm().clamp(min=0.3)

    def blocks(self, vectors: Tensor) -> Tensor:
        layout = self.layout
        presence = vectors[:, layout.presence]
        whole = [functional.normalize(vectors[:, block], dim=1) for block in (layout.pooled, layout.garment)]
        parts = [
            functional.normalize(vectors[:, layout.part(part)], dim=1)
            * presence[:, list(PART_LANDMARKS[part])].amax(1, keepdim=True)
            for part in PARTS
        ]
        return torch.cat([*whole, *parts, presence], dim=1)
