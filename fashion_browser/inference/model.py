"""A model folder, opened for use."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from io import BytesIO
from pathlib import Path

import numpy as np

from fashion_browser.errors import ModelError
from fashion_browser.files import sha256_hex
from fashion_browser.garments import CLOTHES, OTHER_KIND, Box
from fashion_browser.imaging.decode import Photo
from fashion_browser.imaging.preprocess import analysed_crop
from fashion_browser.inference import card as files
from fashion_browser.inference.analysis import Analysis, build_analysis
from fashion_browser.inference.backbone import Backbone
from fashion_browser.inference.card import ModelCard, damaged, read_card
from fashion_browser.inference.features import Features, LandmarkFinder, PieceFeatures
from fashion_browser.inference.finder import ClassFinder, PieceFinder, piece_head_for
from fashion_browser.inference.runtime import Graph, GraphError
from fashion_browser.inference.siglip.backbone import open_backbone
from fashion_browser.inference.siglip.text import query_vector
from fashion_browser.inference.spaces import SearchSpaces
from fashion_browser.inference.store import commercial_model_dir, default_model_dir
from fashion_browser.inference.subjects import SubjectClassifier
from fashion_browser.inference.tags import (
    LIKELY,
    JoinedLabels,
    Kinds,
    Predictions,
    VocabularyTagger,
    decide_user_labels,
    run_classifier,
)
from fashion_browser.translation import _

_SMALL_BOX = 0.45  # Of the photo's long side.
_SMALL_BOX_MARGIN = 0.35  # Of the box's long side.


class Model:
    """A model: it analyses photos, tags stored vectors, and encodes words.

    `extract` is the slow step, from pixels to features, and `analyze_features` the quick one, to tags.
    A model is safe to share between threads, and quick to open, as the backbone loads when first needed.
    `backbone_dir` holds SigLIP's files, where they aren't in their usual place.
    """

    def __init__(self, folder: Path, backbone_dir: Path | None = None) -> None:
        self.folder = folder.absolute()
        self.backbone_dir = backbone_dir
        self.card = card = read_card(self.folder)
        read, arrays_of = partial(_read, self.folder, card), partial(_arrays, self.folder, card)
        backbone_graph = read(files.BACKBONE_FILE) if files.BACKBONE_FILE in card.files else None
        head = piece_head_for(card, backbone_dir)
        try:
            self.backbone: Backbone = open_backbone(card.backbone, backbone_graph, backbone_dir)
            self.landmark_finder = LandmarkFinder(read(files.LANDMARKS_FILE))
            self._classifier = Graph(read(files.CLASSIFIER_FILE))
            has_subjects = files.SUBJECTS_FILE in card.files
            self.subjects = SubjectClassifier(**arrays_of(files.SUBJECTS_FILE)) if has_subjects else None
            arrays = arrays_of(files.SEARCH_FILE) | (head.search_arrays if head else {})
            shows_garment = self.subjects.shows_garment if self.subjects else None
            self.spaces = SearchSpaces(card.layout, arrays, card.backbone.has_text, shows_garment)
            scores = run_classifier(self._classifier, card.layout, np.zeros((1, card.layout.size)))
            self._tagger = _vocabulary_tagger(self.folder, card, self._classifier)
            class_finder = ClassFinder(read(files.CLASS_FINDER_FILE), card.finding) if card.finding else None
        except (GraphError, ValueError, LookupError, TypeError) as error:
            raise damaged(self.folder, _("one of its graphs")) from error
        if [rows.shape[1] for rows in scores] != [len(card.labels.categories), len(card.labels.attributes)]:
            raise damaged(self.folder, files.CARD_FILE)
        self.piece_finder = (
            PieceFinder(head, self.landmark_finder, card.layout, class_finder) if head else None
        )
        # A user's model also gives the vocabulary's labels, by a shipped model's classifier.
        shipped_card = None if card.vocabulary else self._tagger and self._tagger.card
        self._joined = JoinedLabels(card.labels, shipped_card.labels) if shipped_card else None
        # Every label that it gives. The card's are those that it learned itself.
        self.schema = self._joined.schema if self._joined else card.labels

        # Equal keys mean that what another model stored is still right for this one.
        self.features_key = self._key(
            f"{card.backbone.checksum}{card.preprocessing}", files.BACKBONE_FILE, files.LANDMARKS_FILE
        )
        self.pieces_key = (
            self._key(self.features_key + head.checksum, files.CLASS_FINDER_FILE) if head else ""
        )
        self.search_key = self._key(
            self.features_key + (head.search_checksum if head else ""), files.SEARCH_FILE, files.SUBJECTS_FILE
        )
        self.tags_key = self._key(
            self.features_key
            + card.model_dump_json(include={"labels", "calibration"})
            + (shipped_card.model_dump_json(include={"files"}) if shipped_card else ""),
            files.CLASSIFIER_FILE,
            files.SUBJECTS_FILE,
            files.COLOURS_FILE,
        )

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
        """Returns the features of a photo and of any pieces in it, from one pass, or two for a small box.

        It runs on all cores, or with `background` on one, to be called from a thread for each core.
        """
        output = self.backbone.encode(photo, self.card.preprocessing, box, background=background)
        features = self.landmark_finder.features(output)
        if self.piece_finder is None:
            return features
        drawn = box and box.relative_to(analysed_crop(photo.width, photo.height, box))
        accessory = self._accessory_in(photo, box, background) if box else ()
        return replace(features, pieces=accessory or self.piece_finder.find(output, features, drawn))

    def _accessory_in(self, photo: Photo, box: Box, background: bool) -> tuple[PieceFeatures, ...]:
        """Returns the accessory that a small box is round. Only a wider view tells a belt from a stripe."""
        if self.piece_finder is None or not _is_small(box, photo.width, photo.height):
            return ()
        around = box.grown(_SMALL_BOX_MARGIN)
        wide_crop = analysed_crop(photo.width, photo.height, around)
        crop = analysed_crop(photo.width, photo.height, box)
        output = self.backbone.encode(photo, self.card.preprocessing, around, background=background)

        def moved(relative: Box) -> Box:
            return relative.placed_in(wide_crop).relative_to(crop)

        pieces = self.piece_finder.accessory_in(output, box.relative_to(wide_crop))
        return tuple(replace(piece, box=moved(piece.box), crop=moved(piece.crop)) for piece in pieces)

    def extract_piece(self, photo: Photo, kind: str | None = None, box: Box | None = None) -> PieceFeatures:
        """Returns the best guess at a kind, however faint, or the piece in a box of pixels."""
        return self.extract_pieces(photo, [(kind, box)])[0]

    def extract_pieces(
        self, photo: Photo, wanted: Sequence[tuple[str | None, Box | None]], *, background: bool = False
    ) -> tuple[PieceFeatures, ...]:
        """Does as `extract_piece` for each kind and box, all from one pass."""
        if self.piece_finder is None:
            reason = _("The model “{name}” finds no pieces; switch to a model built on frozen SigLIP.")
            raise ModelError(reason.format(name=self.card.name))
        relative = [
            (kind, box and box.scaled(1 / photo.width, 1 / photo.height).clipped(1, 1))
            for kind, box in wanted
        ]
        output = self.backbone.encode(photo, self.card.preprocessing, background=background)
        pieces = self.piece_finder.find_wanted(output, relative)
        if not self._tagger or all(kind for kind, _box in wanted):
            return pieces
        vectors, found = np.array([x.features.vector for x in pieces]), [piece.kind for piece in pieces]
        final = self._tagger.final_kinds(vectors, found, is_product=np.zeros(len(pieces), bool))
        return tuple(
            piece if kind else replace(piece, kind=likeliest)
            for piece, likeliest, (kind, _box) in zip(pieces, final, wanted, strict=True)
        )

    def refine_pieces(self, photos: Sequence[Features]) -> list[Features]:
        """Lets the classifier correct the kinds that the piece head found: a "dress" may be a jumpsuit.

        It also drops what turns out to be no piece, and names a product's colour.
        Stored features hold the head's kinds, so that a new classifier needs no photo to be opened.
        """
        return self._tagger.refine_pieces(photos) if self._tagger else list(photos)

    def predict(
        self, vectors: np.ndarray, kinds: Kinds | None = None, pieces: Sequence[PieceFeatures | None] = ()
    ) -> Predictions:
        """Tags stored vectors, one a row. Their kinds, and how the `pieces` were found, limit the labels."""
        kinds = [None] * len(vectors) if kinds is None else kinds
        is_clothing, is_wearable = self._what_they_show(vectors, kinds)
        by_vocabulary = None
        if self._tagger and self.piece_finder:
            confidence = np.array([piece.confidence if piece else 1 for piece in pieces] or [1], np.float32)
            by_vocabulary = self._tagger.predict(vectors, kinds, is_clothing, is_wearable, confidence)
            if self.card.vocabulary:
                return by_vocabulary
        scores = run_classifier(self._classifier, self.card.layout, vectors)
        class_scores = [piece.class_scores if piece else None for piece in pieces]
        by_user = decide_user_labels(self.card, *scores, is_clothing, kinds, class_scores)
        return self._joined.join(by_user, by_vocabulary) if self._joined and by_vocabulary else by_user

    def _what_they_show(self, vectors: np.ndarray, kinds: Kinds) -> tuple[np.ndarray, np.ndarray]:
        """Returns masks of the rows that show clothes, and of those that show anything to wear.

        Only the latter get the vocabulary's tags. A piece goes by its kind, and a photo by its subject.
        """
        pooled, is_piece = vectors[:, self.card.layout.pooled], np.array([bool(kind) for kind in kinds], bool)
        is_swatch = self.is_swatch(vectors) & ~is_piece
        is_clothing = self.subjects.shows_garment(pooled) if self.subjects else np.ones(len(vectors), bool)
        is_clothing &= ~is_swatch
        is_clothing[is_piece] = [kind in CLOTHES for kind in kinds if kind]
        is_wearable = is_piece | is_clothing
        if self.piece_finder:
            probability = self.piece_finder.head.subjects.wearable_probability(pooled)
            is_wearable |= (probability >= LIKELY) & ~is_swatch
        if self.card.finding:  # The vocabulary has no word for a class that is new to it.
            is_wearable &= [kind != OTHER_KIND for kind in kinds]
        return is_clothing, is_wearable

    def is_swatch(self, vectors: np.ndarray) -> np.ndarray:
        """Returns a mask of the whole photos, given as stored vectors, that show only cloth or a print."""
        if self.piece_finder is None:
            return np.zeros(len(vectors), bool)
        return self.piece_finder.head.subjects.shows_swatch(vectors[:, self.card.layout.pooled])

    def analyze_features(
        self, features: Features, width: int, height: int, box: Box | None = None, *, keep_kinds: bool = False
    ) -> Analysis:
        """Returns the analysis of a photo whose features are known, with no backbone pass.

        `keep_kinds` is for pieces that have been refined already, or that the user has named.
        """
        if box and _is_small(box, width, height) and features.pieces:  # Its surroundings told its kind.
            keep_kinds = keep_kinds or features.pieces[0].kind not in CLOTHES
        features = features if keep_kinds else self.refine_pieces([features])[0]
        vectors = np.stack([features.vector, *(piece.tag_vector for piece in features.pieces)])
        kinds = [None, *(piece.kind for piece in features.pieces)]
        predictions = self.predict(vectors, kinds, [None, *features.pieces])
        crowded = bool(self.subjects and self.subjects.shows_crowd(vectors[:1, self.card.layout.pooled])[0])
        crop = analysed_crop(width, height, box)
        analysis = build_analysis(
            self.card, self.schema, features, predictions, width, height, crop, crowded=crowded
        )
        return replace(analysis, swatch=not features.pieces and bool(self.is_swatch(vectors)[0]))

    def analyze(self, photo: Photo, box: Box | None = None) -> Analysis:
        return self.analyze_features(self.extract(photo, box), photo.width, photo.height, box)

    def encode_words(self, words: str, language: str = "en") -> np.ndarray:
        """Returns a unit query vector for the "words" search space."""
        if not self.has_text:
            reason = _(
                "The model “{name}” has no text encoder; "
                "switch to a model built on SigLIP to search by words."
            )
            raise ModelError(reason.format(name=self.card.name))
        return query_vector(words, language, self.backbone_dir)

    def _key(self, text: str, *names: str) -> str:
        checksums = "".join(self.card.files.get(name, "") for name in names)
        return sha256_hex((text + checksums).encode())[:16]


def _is_small(box: Box, width: int, height: int) -> bool:
    return max(box.width, box.height) < _SMALL_BOX * max(width, height)


def _read(folder: Path, card: ModelCard, name: str) -> bytes:
    try:
        data = (folder / name).read_bytes()
    except OSError as error:
        raise damaged(folder, name) from error
    if sha256_hex(data) != card.files.get(name):
        raise damaged(folder, name)
    return data


def _arrays(folder: Path, card: ModelCard, name: str) -> dict[str, np.ndarray]:
    return dict(np.load(BytesIO(_read(folder, card, name)), allow_pickle=False))


def _vocabulary_tagger(folder: Path, card: ModelCard, classifier: Graph) -> VocabularyTagger | None:
    """Returns a shipped model's tagger or, for a user's on frozen SigLIP, the one that its terms allow."""
    if not card.is_on_frozen_siglip:
        return None
    shipped = card
    if not card.vocabulary:
        folder = default_model_dir() if card.is_under_deepfashions_terms else commercial_model_dir()
        shipped = read_card(folder)
        if not shipped.vocabulary:  # The release is rebuilding it.
            return None
        classifier = Graph(_read(folder, shipped, files.CLASSIFIER_FILE))
    same_head = shipped.files[files.LANDMARKS_FILE] == card.files[files.LANDMARKS_FILE]
    colours = _arrays(folder, shipped, files.COLOURS_FILE)["weights"]
    return VocabularyTagger(shipped, classifier, colours, card.layout, reads_parts=same_head)
