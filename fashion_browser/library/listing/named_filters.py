"""From the names that a person typed to filters."""

from collections.abc import Iterable
from dataclasses import replace
from difflib import get_close_matches

from fashion_browser.datasets.values import label_key
from fashion_browser.errors import LibraryError
from fashion_browser.garments import PIECE_KINDS, LabelSchema
from fashion_browser.imaging.colours import COLOUR_NAMES, colour_name
from fashion_browser.library.query import Filters
from fashion_browser.library.storage.photos.labels import ATTRIBUTE, CATEGORY, COLOUR, TAG, Label
from fashion_browser.translation import _

KIND = "kind"
_FIELDS = {TAG: "tags", CATEGORY: "categories", ATTRIBUTE: "attributes", COLOUR: "colours", KIND: "kinds"}


def with_names(
    base: Filters, names: Iterable[str], schema: LabelSchema, in_use: Iterable[Label], *, without: bool
) -> Filters:
    possible = [
        *(Label(KIND, name) for name in PIECE_KINDS),
        *(Label(COLOUR, name) for name in COLOUR_NAMES),
        *(Label(ATTRIBUTE, name) for name in schema.attributes),
        *(Label(CATEGORY, name) for name in schema.categories),
        # Of two with one name, the later wins.
        *sorted(in_use, key=lambda label: -list(_FIELDS).index(label.kind)),
    ]
    known = {label_key(label.name): label for label in possible}
    for name in names:
        if (label := known.get(label_key(name)) or known.get(colour_name(name) or "")) is None:
            if close := get_close_matches(label_key(name), known, 1):
                reason = _("No photo is tagged “{name}”; did you mean “{close}”?")
                raise LibraryError(reason.format(name=name, close=known[close[0]].name))
            raise LibraryError(_("No photo is tagged “{name}”; check its spelling.").format(name=name))
        field = "without" if without else _FIELDS[label.kind]
        base = replace(base, **{field: getattr(base, field) | {label.name}})
    return base
