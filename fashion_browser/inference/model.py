"""A model folder, opened for use."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import numpy as np

from fashion_browser.errors import ModelError
from fashion_browser.garments import Box, LabelSchema
from fashion_browser.imaging.decode import Photo
from fashion_browser.imaging.preprocess import analysed_region
from fashion_browser.inference import card as files
from fashion_browser.inference.analysis import Analysis, Predictions, decide, describe
from fashion_browser.inference.backbone import Backbone
from fashion_browser.inference.card import damaged, read_card
from fashion_browser.inference.features import Features, Locator, PieceFeatures
from fashion_browser.inference.finder import PieceFinder, shared_head
from fashion_browser.inference.runtime import Graph, GraphError
from fashion_browser.inference.siglip.backbone import open_backbone
from fashion_browser.inference.siglip.text import text_encoder
from fashion_browser.inference.spaces import GarmentGate, SearchSpaces
from fashion_browser.translation import _


class Model:
    """A model: it analyses photos, tags stored vectors, and encodes words.

    It is safe to share between threads, and quick to open, as the backbone loads when first needed.
    `backbone_dir` holds SigLIP's files, where they aren't in their usual place.
    """

    def __init__(self, folder: Path, backbone_dir: Path | None = None) -> None:
        self.folder = folder.absolute()
        self.backbone_dir = backbone_dir
        self.card = card = read_card(self.folder)
        backbone_graph = self._read(files.BACKBONE_FILE) if files.BACKBONE_FILE in card.files else None
        head = shared_head(card, backbone_dir)
        try:
            self.backbone: Backbone = open_backbone(card.backbone, backbone_graph, backbone_dir)
            self.locator = Locator(self._read(files.LOCATOR_FILE))
            self._classifier = Graph(self._read(files.CLASSIFIER_FILE))
            self.gate = (
                GarmentGate(**self._arrays(files.GATE_FILE)) if files.GATE_FILE in card.files else None
            )
            arrays = self._arrays(files.SEARCH_FILE) | (head.search_arrays if head else {})
            self.spaces = SearchSpaces(card.layout, arrays, card.backbone.has_text, self.gate)
            scores = self._classifier.run(vectors=np.zeros((1, card.layout.learned.stop), np.float32))
        except (GraphError, ValueError, LookupError, TypeError) as error:
            raise damaged(self.folder, _("one of its graphs")) from error
        sizes = [scores[name].shape[1] for name in ("categories", "attributes")]
        if sizes != [len(self.schema.categories), len(self.schema.attributes)]:
            raise damaged(self.folder, files.CARD_FILE)
        self.finder = PieceFinder(head, self.locator, card.layout) if head else None

        # Equal keys mean that what another model stored is still right for this one.
        self.features_key = self._key(
            f"{card.backbone.checksum}{card.preprocessing}", files.BACKBONE_FILE, files.LOCATOR_FILE
        )
        self.pieces_key = self._key(self.features_key + head.checksum) if head else ""
        self.search_key = self._key(
            self.features_key + (head.search_checksum if head else ""), files.SEARCH_FILE, files.GATE_FILE
        )
        self.tags_key = self._key(
            self.features_key + card.model_dump_json(include={"labels", "calibration"}),
            files.CLASSIFIER_FILE,
            files.GATE_FILE,
        )

    @property
    def schema(self) -> LabelSchema:
        return self.card.labels

    @property
    def has_text(self) -> bool:
        return self.card.backbone.has_text

    @property
    def finds_pieces(self) -> bool:
        """False for a model that isn't on frozen SigLIP, to which every photo is one garment."""
        return bool(self.pieces_key)

    @property
    def needs_download(self) -> bool:
        """True until `weights.download` has fetched the backbone that this model runs on."""
        return self.backbone.needs_download

    def extract(self, photo: Photo, box: Box | None = None, *, background: bool = False) -> Features:
        """Returns the features of a photo and of any pieces in it, from one backbone pass.

        It runs on all cores, or with `background` on one, to be called from a thread for each core.
        """
        output = self.backbone.encode(photo, self.card.preprocessing, box, background=background)
        features = self.locator.features(output, background=background)
        return replace(features, pieces=self.finder.find(output, features)) if self.finder else features

    def extract_piece(self, photo: Photo, kind: str | None = None, box: Box | None = None) -> PieceFeatures:
        """Returns the best guess at a kind, however faint, or the piece in a box of pixels."""
        return self.extract_pieces(photo, [(kind, box)])[0]

    def extract_pieces(
        self, photo: Photo, wanted: Sequence[tuple[str | None, Box | None]], *, background: bool = False
    ) -> tuple[PieceFeatures, ...]:
        """Does as `extract_piece` for each kind and box, all from one pass."""
        if self.finder is None:
            reason = _("The model “{name}” finds no pieces; switch to a model built on frozen SigLIP.")
            raise ModelError(reason.format(name=self.card.name))
        shares = [
            (kind, box and box.scaled(1 / photo.width, 1 / photo.height).clipped(1, 1))
            for kind, box in wanted
        ]
        output = self.backbone.encode(photo, self.card.preprocessing, background=background)
        return self.finder.chosen(output, shares)

    def predict(self, vectors: np.ndarray, kinds: Sequence[str | None] | None = None) -> Predictions:
        """Tags stored vectors, one a row. A piece's kind keeps its categories to those that fit it."""
        learned = np.asarray(vectors[:, self.card.layout.learned], np.float32)
        scores = self._classifier.run(vectors=learned)
        pooled = learned[:, self.card.layout.pooled]
        garment = self.gate.passes(pooled) if self.gate else np.ones(len(learned), bool)
        return decide(self.card, scores["categories"], scores["attributes"], garment, kinds)

    def describe(self, features: Features, width: int, height: int, box: Box | None = None) -> Analysis:
        """Returns the analysis of a photo whose features are known, with no backbone pass."""
        vectors = np.stack([region.vector for region in features.regions])
        predictions = self.predict(vectors, [None, *(piece.kind for piece in features.pieces)])
        pooled, region = features.vector[None, self.card.layout.pooled], analysed_region(width, height, box)
        crowded = bool(self.gate and self.gate.crowded(pooled)[0])
        return describe(self.card, features, predictions, width, height, region, crowded=crowded)

    def analyze(self, photo: Photo, box: Box | None = None) -> Analysis:
        return self.describe(self.extract(photo, box), photo.width, photo.height, box)

    def encode_words(self, words: str, language: str = "en") -> np.ndarray:
        """Returns a unit query vector for the "words" search space."""
        if not self.has_text:
            reason = _(
                "The model “{name}” has no text encoder; "
                "switch to a model built on SigLIP to search by words."
            )
            raise ModelError(reason.format(name=self.card.name))
        return text_encoder(self.backbone_dir).query(words, language)

    def _read(self, name: str) -> bytes:
        try:
            data = (self.folder / name).read_bytes()
        except OSError as error:
            raise damaged(self.folder, name) from error
        if hashlib.sha256(data).hexdigest() != self.card.files.get(name):
            raise damaged(self.folder, name)
        return data

    def _arrays(self, name: str) -> dict[str, np.ndarray]:
        return dict(np.load(BytesIO(self._read(name)), allow_pickle=False))

    def _key(self, text: str, *names: str) -> str:
        checksums = "".join(self.card.files.get(name, "") for name in names)
        return hashlib.sha256((text + checksums).encode()).hexdigest()[:16]
