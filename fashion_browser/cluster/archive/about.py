"""The row in which an archive describes itself: its format, its model, and its search collections."""

import hashlib
import re

from pydantic import BaseModel

from fashion_browser import __version__
from fashion_browser.inference.card import GATE_FILE, SEARCH_FILE
from fashion_browser.inference.model import Model

FORMAT = 2  # Its rows are those of format 1, whose programs fail on the kinds that have been added.

# Format 1 named each collection after its space, and its model only by the `search_key` that it had then.
FORMAT_1_SPACES = ("look", "piece", "collar", "sleeve", "waistline", "hem", "words")
_FORMAT_1_SHIPPED = {"609922a8472df3e0": "8b068734b33fd4f8", "8195ed202765ffb5": "6da8e1370681b7fe"}
_FORMAT_1_HEADS = (
    "",
    "2a284497e6900673d897eab7dd45b51ef32e37e1c943cb3b4d94d2a6b842ea70",
    "549a331a59834da23e1ac2b628be2b4fb7487b7668edb06eb43f5ccc2235823d",
)


class About(BaseModel):
    format: int
    model: str  # Its name, for messages.
    key: str  # The `search_key` of the model that last made or checked the collections.
    features: str = ""  # The `features_key` of the stored vectors, which never changes.
    version: str = ""  # Of the program that wrote this.
    collections: dict[str, str] = {}  # Their names, by search space.
    # What an update has yet to do: collections to drop, and spaces to fill for the photos after an id.
    retired: list[str] = []
    unfilled: list[str] = []
    filled_to: int = 0

    @classmethod
    def of(cls, model: Model, collections: dict[str, str]) -> "About":
        return cls(
            format=FORMAT,
            model=model.card.name,
            key=model.search_key,
            features=model.features_key,
            version=__version__,
            collections=collections,
        )

    def has_features_of(self, model: Model) -> bool:
        """Returns whether the stored vectors are this model's, so that it can project and rank them."""
        if features := self.features or _FORMAT_1_SHIPPED.get(self.key):
            return features == model.features_key
        files = "".join(model.card.files.get(name, "") for name in (SEARCH_FILE, GATE_FILE))
        texts = (model.features_key + head + files for head in _FORMAT_1_HEADS)
        return any(hashlib.sha256(text.encode()).hexdigest()[:16] == self.key for text in texts)

    @property
    def is_from_a_later_release(self) -> bool:
        theirs, ours = ([*map(int, re.findall(r"\d+", text))] for text in (self.version, __version__))
        return theirs > ours
