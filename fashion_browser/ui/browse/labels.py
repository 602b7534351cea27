"""A model's labels as Browse lays them out: in groups, for a kind of piece, and as a description. No Qt."""

from collections.abc import Collection, Iterable, Sequence

from fashion_browser import vocabulary
from fashion_browser.garments import CLOTHES, PIECE_KINDS
from fashion_browser.inference.analysis import Analysis, Piece
from fashion_browser.inference.model import Model
from fashion_browser.inference.tags import TYPE_GROUP
from fashion_browser.library.records import PhotoTag
from fashion_browser.library.storage import meanings
from fashion_browser.translation import _
from fashion_browser.wording import comma_list, group_title, label_spellings, label_text, label_title, percent

_WORN = (*CLOTHES, "underwear", "swimwear", "legwear")
KINDS_IN_ORDER = tuple(dict.fromkeys((*_WORN, *PIECE_KINDS)))  # Clothes, and then accessories.

# The vocabulary's groups in the order of a product description, each with the line that it is on there.
_LINES = {
    TYPE_GROUP: TYPE_GROUP,
    "fabric": "fabric",
    "pattern": "pattern",
    "neckline": "neckline",
    "sleeve": "sleeve",
    "length": "shape",
    "fit": "shape",
    "shape": "shape",
    "heel and toe": "shape",
    "fastening": "making",
    "pockets": "making",
    "making": "making",
}
_PLAUSIBLE = 0.15  # From this score, another category is worth naming.
_SETTLED = 0.85  # From this score, a category needs no alternatives.


class ModelLabels:
    """The labels that a model gives. The vocabulary's rules don't bind the `custom` ones, a user's own."""

    def __init__(self, model: Model) -> None:
        self._schema = model.schema
        trained = model.card.labels
        self.custom = frozenset(() if model.card.vocabulary else (*trained.categories, *trained.attributes))

    def grouped(self, attributes: Iterable[str], *, as_lines: bool = False) -> dict[str, list[str]]:
        """Returns the attributes under their groups' titles, the user's groups first.

        `as_lines` joins related groups, such as length and fit, into the lines of a description.
        """
        remaining, words = dict.fromkeys(attributes), vocabulary.labels()
        groups: dict[str, list[str]] = {}

        def take(title: str, names: Iterable[str]) -> None:
            for name in names:
                if name in remaining:
                    del remaining[name]
                    groups.setdefault(title, []).append(name)

        for group in self._schema.groups:
            take(label_title(group.name), (name for name in group.values if name in self.custom))
        for name, line in _LINES.items():
            group_name = vocabulary.CATEGORY if name == TYPE_GROUP else name
            members = [label for label, word in words.items() if word.group == group_name]
            take(group_title(line if as_lines else name), members)
        take(_("Other attributes"), sorted(remaining))
        return groups

    def fits(self, name: str, kinds: Collection[str]) -> bool:
        """Whether a piece of one of these kinds can have the label. With no kinds, any label fits."""
        return not kinds or name in self.custom or any(meanings.fits(name, kind) for kind in kinds)

    def is_informative(self, name: str) -> bool:
        """Whether a label is worth offering. "Regular fit" is not."""
        return name in self.custom or not meanings.is_quiet(name)

    def description(self, tags: Sequence[PhotoTag]) -> list[tuple[str, list[PhotoTag]]]:
        """Returns the tags as titled lines, such as "Cloth: denim", less predictions that add nothing."""
        attributes = {tag.name: tag for tag in tags if tag.kind == "attribute"}
        names = [
            tag.name for tag in attributes.values() if tag.source != "model" or self.is_informative(tag.name)
        ]
        groups = self.grouped(vocabulary.narrowest(names), as_lines=True)
        lines = [
            (_("Category"), [tag for tag in tags if tag.kind == "category"]),
            *((title, [attributes[name] for name in group]) for title, group in groups.items()),
            (_("Tags"), [tag for tag in tags if tag.kind == "tag"]),
        ]
        return [(title, members) for title, members in lines if members]

    def offered(self, names: Iterable[str], kinds: Collection[str]) -> list[str]:
        """Returns the names that fit a piece, then other kinds' categories, as its kind may be wrong."""
        informative, categories = [*filter(self.is_informative, names)], self._schema.categories
        fitting = [name for name in informative if self.fits(name, kinds)]
        return fitting + [name for name in informative if name in categories and name not in fitting]

    def in_place_of(self, wrong: PhotoTag, kinds: Collection[str]) -> list[str]:
        """Returns the likely corrections of a label: the others of its group that fit the piece."""
        groups = (self._schema.categories, *(group.values for group in self._schema.groups))
        names = next((names for names in groups if wrong.name in names), ())
        others = [name for name in names if name != wrong.name]
        return [name for name in others if self.fits(name, kinds) and self.is_informative(name)]


def completions(names: Iterable[str], typed: str) -> list[str]:
    """Returns the names with a spelling that holds the typed text, first those shown as starting with it."""
    wanted = vocabulary.folded(typed.strip())
    matching = [x for x in names if any(wanted in vocabulary.folded(text) for text in label_spellings(x))]
    return sorted(matching, key=lambda name: not vocabulary.folded(label_text(name)).startswith(wanted))


def predicted_tags(analysis: Analysis | None) -> list[PhotoTag]:
    """Returns the likeliest category and the predicted attributes."""
    if analysis is None or not analysis.tagged:
        return []
    category = [PhotoTag(tag.name, "category", "model", score=tag.score) for tag in analysis.categories[:1]]
    return category + [
        PhotoTag(tag.name, "attribute", "model", score=tag.score) for tag in analysis.shown_attributes
    ]


def surest(tags: list[PhotoTag], limit: int) -> list[PhotoTag]:
    """Returns up to `limit` of a line's tags, in its order. A person's, the commonest and the surest stay."""
    best = sorted(tags, key=lambda tag: (tag.source == "model", -tag.photos, -(tag.score or 0)))[:limit]
    return sorted((tag for tag in tags if tag in best), key=lambda tag: -tag.photos)


def runners_up(category: PhotoTag, analysis: Analysis | None) -> str:
    """Returns a note naming other likely categories, unless the category is sure or a person has set it."""
    if not analysis or category.source != "model" or (category.score or 0) >= _SETTLED:
        return ""
    likely = [
        f"{label_text(tag.name)} {percent(tag.score)}"
        for tag in analysis.categories[:3]
        if tag.score >= _PLAUSIBLE and tag.name not in vocabulary.with_broader(category.name)
    ]
    return _("or {categories}", categories=comma_list(likely)) if likely else ""


def piece_title(piece: Piece) -> str:
    """Returns a piece's category, or its kind where it has none."""
    analysis = piece.analysis
    return label_title(analysis.categories[0].name if analysis.tagged and analysis.categories else piece.kind)


def piece_names(pieces: Sequence[Piece]) -> list[str]:
    """Returns a title for each piece. Pieces of the same name are numbered from the left."""
    names = []
    for piece in pieces:
        alike = sorted((other for other in pieces if other.name == piece.name), key=lambda other: other.box)
        number = next(number for number, other in enumerate(alike, 1) if other is piece)
        names.append(label_title(piece.name) + f" {number}" * (len(alike) > 1))
    return names
