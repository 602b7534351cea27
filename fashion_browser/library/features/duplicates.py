"""Groups exact and near copies, in time close to linear."""

import hashlib

import numpy as np
from PIL import Image

from fashion_browser.arrays import chunks
from fashion_browser.imaging.decode import Photo
from fashion_browser.library.records import DuplicateGroup
from fashion_browser.library.storage.feature_rows import MINIATURE_SIDE, FeatureRows, Fingerprint
from fashion_browser.progress import Progress, no_progress

_FREQUENCIES = 10

# Limits between copies, in levels of 255.
_MEAN_GAP, _LOCAL_GAP, _COLOUR_GAP = 2.5, 20, 7


def _hyperplanes() -> np.ndarray:
    """Returns 64 fixed mixtures of low frequencies. A single one's sign is noise on a symmetric flat."""
    orders = np.arange(_FREQUENCIES)
    waves = np.cos(np.pi * np.outer(orders, np.arange(MINIATURE_SIDE) + 0.5) / MINIATURE_SIDE)
    patterns = np.einsum("uv,uy,vx->uvyx", np.hypot(*np.meshgrid(orders, orders)), waves, waves)
    digest = hashlib.shake_128(b"fingerprint").digest(8 * _FREQUENCIES**2)
    bits = np.unpackbits(np.frombuffer(digest, np.uint8))
    return (2.0 * bits.reshape(64, -1) - 1) @ patterns.reshape(_FREQUENCIES**2, -1)


_HYPERPLANES = _hyperplanes()


def fingerprint_of(photo: Photo) -> Fingerprint:
    """Returns what a picture looks like from afar, which resizing and recompressing leave alone."""
    small = photo.image.resize((MINIATURE_SIDE, MINIATURE_SIDE), Image.Resampling.BILINEAR, reducing_gap=4)
    lightness, blue, red = small.convert("YCbCr").split()
    levels = np.asarray(lightness, float).ravel()
    bits = np.packbits(_HYPERPLANES @ (levels - levels.mean()) > 0).tobytes()
    miniature = lightness.tobytes() + blue.reduce(2).tobytes() + red.reduce(2).tobytes()
    return Fingerprint(photo.width, photo.height, int.from_bytes(bits, signed=True), miniature)


def look_the_same(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Compares miniatures row by row. Another colour or print shows as a gap somewhere, if not on average."""
    gaps = np.abs(first.astype(np.int16) - second)
    lightness, colour = gaps[:, : MINIATURE_SIDE**2], gaps[:, MINIATURE_SIDE**2 :]
    return (
        (lightness.mean(axis=1) <= _MEAN_GAP)
        & (lightness.max(axis=1) <= _LOCAL_GAP)
        & (colour.max(axis=1) <= _COLOUR_GAP)
    )


_MOST_BITS = 5
_ORDERINGS = 16
_WINDOW = 8
_ALL_PAIRS = 600  # Up to so many pictures, every pair is compared.
_SHAPE_GAP = 0.03


def group_copies(
    rows: FeatureRows, hashes: np.ndarray, progress: Progress = no_progress
) -> list[DuplicateGroup]:
    """Groups copies. A group's ids are positions in `hashes`, where 0 stands for an unknown picture."""
    positions = np.flatnonzero(hashes)
    distinct, picture_of = np.unique(hashes[positions], return_inverse=True)
    sizes, fingerprints = rows.fingerprints(distinct)
    readable = np.flatnonzero(sizes[:, 0])
    pairs = readable[_close_pairs(fingerprints[readable], progress)]
    shapes = np.log(np.maximum(sizes, 1)) @ (1, -1)
    pairs = pairs[np.abs(shapes[pairs[:, 0]] - shapes[pairs[:, 1]]) <= _SHAPE_GAP]

    leaders = np.arange(len(distinct))
    for batch in chunks(pairs, 5000):
        progress(_ORDERINGS, _ORDERINGS + 1)
        same = look_the_same(*(rows.miniatures(distinct[batch[:, side]]) for side in (0, 1)))
        for pair in batch[same]:
            first, second = (_leader(leaders, picture) for picture in pair)
            leaders[second] = first
    while not np.array_equal(leaders[leaders], leaders):
        leaders = leaders[leaders]

    group_of = leaders[picture_of]
    copied = (np.bincount(group_of)[group_of] > 1) & (sizes[picture_of, 0] > 0)
    positions, picture_of, group_of = positions[copied], picture_of[copied], group_of[copied]
    order = np.lexsort((-sizes.prod(axis=1)[picture_of], group_of))
    members = np.split(order, np.flatnonzero(np.diff(group_of[order])) + 1) if len(order) else []
    groups = [DuplicateGroup(positions[ids], exact=bool(np.ptp(picture_of[ids]) == 0)) for ids in members]
    return sorted(groups, key=lambda group: group.ids.min())


def _leader(leaders: np.ndarray, picture: int) -> int:
    """Returns the picture that stands for a picture's group, as in union-find."""
    while leaders[picture] != picture:
        leaders[picture] = leaders[leaders[picture]]
        picture = leaders[picture]
    return picture


def _close_pairs(fingerprints: np.ndarray, progress: Progress) -> np.ndarray:
    """Returns pairs of fingerprints that differ in few bits.

    They are sorted by their bits in many orders, and such a pair comes side by side in one of them.
    """
    count, codes = len(fingerprints), fingerprints.view(np.uint64)
    if count <= _ALL_PAIRS:
        return np.argwhere(np.triu(np.bitwise_count(codes[:, None] ^ codes) <= _MOST_BITS, 1))
    random = np.random.default_rng(0)
    byte_bits = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).astype(np.uint64)
    code_bytes = codes.view(np.uint8).reshape(-1, 8)
    found = np.zeros(0, np.int64)
    for done in range(_ORDERINGS):
        progress(done, _ORDERINGS + 1)
        bit_values = (np.uint64(1) << random.permutation(64).astype(np.uint64)).reshape(8, 8)
        order = np.argsort(sum((byte_bits @ bit_values[index])[code_bytes[:, index]] for index in range(8)))
        ranked, batches = codes[order], [found]
        for step in range(1, _WINDOW + 1):
            near = np.flatnonzero(np.bitwise_count(ranked[step:] ^ ranked[:-step]) <= _MOST_BITS)
            first, second = order[near], order[near + step]
            batches.append(np.minimum(first, second) * count + np.maximum(first, second))
        found = np.unique(np.concatenate(batches))
    return np.column_stack(np.divmod(found, count))
