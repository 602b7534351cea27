"""Exports a model as one ONNX file, from pixels to tags, landmarks and boxes, for use in other programs."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, compose, helper, numpy_helper

from fashion_browser.garments import LANDMARKS
from fashion_browser.inference.card import (
    BACKBONE_FILE,
    CLASS_FINDER_FILE,
    CLASSIFIER_FILE,
    LANDMARKS_FILE,
    ModelCard,
    read_card,
)
from fashion_browser.inference.siglip.backbone import FLOAT_GRAPH, with_weights

_OUTPUTS = {
    "categories": "(1, categories): calibrated probabilities.",
    "attributes": "(1, attributes): calibrated probabilities.",
    "points": "(1, 8, 2): each landmark's x and y, from 0 to 1 across the picture.",
    "presence": "(1, 8): the probability that the garment shows each landmark.",
    "heatmaps": "(1, 8, rows, columns), covering the picture edge to edge.",
}
_BOX_OUTPUTS = {
    "boxes": "(n, 4): x1, y1, x2 and y2 of each thing found, from 0 to 1 across the picture. Surest first.",
    "box_scores": "(n,): the probability that each is there.",
    "box_categories": "(n, categories): the probability of each category, given that it is there.",
}
_INPUT = (
    "(1, 3, height, width) float32 RGB. Resize the upright photo to a long side of `side`, with both sides "
    "multiples of `cell` (or to a square, without `follow_shape`); then (value / 255 - mean) / spread."
)


def single_file(folder: Path, backbone_dir: Path | None = None) -> bytes:
    card = read_card(folder)
    has_backbone = BACKBONE_FILE in card.files
    # SigLIP goes in at full precision, which every runtime can run.
    graph = (folder / BACKBONE_FILE).read_bytes() if has_backbone else with_weights(FLOAT_GRAPH, backbone_dir)
    backbone = onnx.load_model_from_string(graph)
    locator, classifier = _load(folder / LANDMARKS_FILE), _load(folder / CLASSIFIER_FILE)
    parts = {"backbone/": backbone, "locator/": locator, "classifier/": classifier}
    if card.finding:
        parts["finder/"] = _load(folder / CLASS_FINDER_FILE)
    for prefix, part in parts.items():
        compose.add_prefix(part, prefix, inplace=True)
        part.ir_version = max(each.ir_version for each in parts.values())
        del part.metadata_props[:]
    joints = [(f"backbone/{name}", f"locator/{name}") for name in ("tokens", "pooled")]
    model = compose.merge_models(backbone, locator, joints)
    model = compose.merge_models(model, classifier, [("locator/vector", "classifier/vectors")])
    if card.finding:
        _add_finder(model.graph, parts["finder/"].graph, card)
    _name_ends(model.graph, card)
    model.producer_name, model.doc_string = "Fashion Browser", card.name
    helper.set_model_props(model, _metadata(card))
    return model.SerializeToString()


def _load(path: Path) -> onnx.ModelProto:
    return onnx.load_model_from_string(path.read_bytes())


def _outputs(card: ModelCard) -> dict[str, str]:
    return _OUTPUTS | _BOX_OUTPUTS if card.finding else _OUTPUTS


def _add_finder(graph: onnx.GraphProto, finder: onnx.GraphProto, card: ModelCard) -> None:
    """Appends the finder, which reads the tokens, and the picture as it was before it was scaled."""
    for name in ("spread", "mean"):
        values = 255 * np.array(getattr(card.preprocessing, name), np.float32)
        graph.initializer.append(numpy_helper.from_array(values, f"pixel_{name}"))
    graph.node.extend(
        [
            helper.make_node("Transpose", ["backbone/pixels"], ["channels_last"], perm=[0, 2, 3, 1]),
            helper.make_node("Mul", ["channels_last", "pixel_spread"], ["centred"]),
            helper.make_node("Add", ["centred", "pixel_mean"], ["finder/pixels"]),
            *(helper.make_node("Identity", [f"backbone/{x}"], [f"finder/{x}"]) for x in ("tokens", "pooled")),
            *finder.node,
        ]
    )
    graph.initializer.extend(finder.initializer)
    graph.output.extend(finder.output)


def _name_ends(graph: onnx.GraphProto, card: ModelCard) -> None:
    """Gives the input and outputs their plain names, and drops the outputs that only this program reads."""
    graph.input[0].name = "pixels"
    graph.node.insert(0, helper.make_node("Identity", ["pixels"], ["backbone/pixels"]))
    columns = np.arange(card.layout.presence.start, card.layout.presence.stop, dtype=np.int64)
    graph.initializer.append(numpy_helper.from_array(columns, "presence_columns"))
    graph.node.append(
        helper.make_node("Gather", ["locator/vector", "presence_columns"], ["presence"], axis=1)
    )
    kept = [helper.make_tensor_value_info("presence", TensorProto.FLOAT, [1, len(LANDMARKS)])]
    for output in graph.output:
        if (name := output.name.partition("/")[2]) in _outputs(card):
            graph.node.append(helper.make_node("Identity", [output.name], [name]))
            kept.append(helper.make_value_info(name, output.type))
    del graph.output[:]
    graph.output.extend(sorted(kept, key=lambda output: list(_outputs(card)).index(output.name)))


def _metadata(card: ModelCard) -> dict[str, str]:
    values = {
        "input": {"pixels": _INPUT},
        "outputs": _outputs(card),
        "preprocessing": asdict(card.preprocessing),
        "categories": card.labels.categories,
        "attributes": card.labels.attributes,
        "landmarks": LANDMARKS,
        "terms": card.terms,
        "card": card.model_dump(mode="json"),
    }
    return {name: json.dumps(value, ensure_ascii=False) for name, value in values.items()}
