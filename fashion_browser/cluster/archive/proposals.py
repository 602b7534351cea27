"""What a server is asked for a search's targets. It only proposes: `Shortlist` filters and ranks."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fashion_browser.cluster.archive import archive
from fashion_browser.cluster.archive.archive import palette_vector
from fashion_browser.cluster.archive.milvus import PALETTE
from fashion_browser.garments import LabelSchema
from fashion_browser.imaging.colours import FAMILIES, Colour
from fashion_browser.inference.spaces import LOOK
from fashion_browser.library.query import Filters
from fashion_browser.library.search.targets import Target
from fashion_browser.library.storage.photos.labels import ATTRIBUTE, CATEGORY, COLOUR


class Request(NamedTuple):
    space: str
    vector: np.ndarray | None  # With none, any rows will do.
    condition: str


def requests_for(targets: Sequence[Target], filters: Filters, schema: LabelSchema) -> Iterator[Request]:
    for place, target in enumerate(targets):
        if target.unwanted:
            continue
        allowed = [*archive.on_photos(filters), archive.any_of(archive.ROLE, {target.among} - {"both"})]
        if place == 0:
            allowed += archive.on_garments(filters, schema)
            if target.among == "pieces":
                allowed.append(archive.none_of([*filters.without, *target.without]))
        colours = [_parsed(colour) for colour, weight in target.colours if weight > 0]
        shades = [_parsed(name) for name in filters.colours if name not in FAMILIES]
        vectors: list[tuple[str, np.ndarray | None]] = [
            *((space, own.mean(axis=0)) for space, own in target.terms),
            *((PALETTE, palette_vector(colour, 1)) for colour in colours),
        ]
        labels = [name for names, _weight in target.labels for name in names]
        preferred = [
            archive.any_of(archive.KIND, target.kinds),
            archive.any_of(COLOUR, [colour.family for colour in (*colours, *shades)]),
            labels and f"{archive.any_of(CATEGORY, labels)} or {archive.any_of(ATTRIBUTE, labels)}",
        ]
        # All that the target may match, and then ever fewer that it prefers.
        for condition in ("", *filter(None, preferred)):
            allowed.append(str(condition))
            for space, vector in vectors or [(LOOK if target.among == "photos" else PALETTE, None)]:
                yield Request(space, vector, archive.all_of(*allowed))


def _parsed(colour: Colour | str) -> Colour:
    return Colour.parse(colour) if isinstance(colour, str) else colour
