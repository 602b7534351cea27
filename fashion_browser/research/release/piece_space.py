"""Learns the space in which pieces are compared, for each of the two piece heads."""

from collections.abc import Sequence

import numpy as np
import torch

from fashion_browser.files import write_atomically
from fashion_browser.inference import finder
from fashion_browser.inference.model import Model
from fashion_browser.inference.spaces import BLOCKS, PIECE
from fashion_browser.inference.store import commercial_model_dir, default_model_dir
from fashion_browser.research import vocabulary_data
from fashion_browser.research.release.prompts import attribute_vectors
from fashion_browser.research.release.space_data import PRINTS, Setting, SpaceData, View
from fashion_browser.research.release.tag_data import home_garments
from fashion_browser.training.fitting import Run
from fashion_browser.training.saving import crop_invariance, differences_within, pack_arrays, whitened_axes

_CUT, _CLOTH, _COLOUR = 159, 40, 32  # The blocks' sizes. With the prints, they make 256.
_SHARES = (0.56, 0.26, 0.06, 0.12)  # Of a score: cut, cloth, print and colour.
_MOVES = 24  # So many directions that only tell a photo's setting are taken out.
_FEWEST_PIECES = 20  # A kind needs more than this in a setting for its mean there to count.
_TEXT_SCALE = 70  # Turns a cosine with a print's name into a logit.
_PULL = 2e-5  # The penalty on print weights that leave those names.


def write_piece_spaces(run: Run) -> None:
    for name, views in ((finder.COMMERCIAL_HEAD, free_views), (finder.DEFAULT_HEAD, research_views)):
        write_atomically(finder.space_file(name), pack_arrays(space_arrays(views(run))))


def free_views(run: Run) -> list[View]:
    data = SpaceData(Model(commercial_model_dir()), run)
    home = data.photographed(home_garments(run).take("train"))
    home = [x._replace(view=x.view._replace(design=x.view.piece)) for x in home]  # Their items are senders.
    return [*data.outfits(), *(x.view for x in home)]


def research_views(run: Run) -> list[View]:
    data = SpaceData(Model(default_model_dir()), run)
    products, dresses = (
        data.photographed(source.take("train"))
        for source in (vocabulary_data.catalogue(), vocabulary_data.prints())
    )
    photos = [*products, *dresses]
    made = *data.dressed(products, 2200), *data.swatches(photos, 2000), *data.sketches(products, 900)
    return [*data.outfits(), *(x.view for x in photos), *made]


def space_arrays(views: Sequence[View]) -> dict[str, np.ndarray]:
    """Returns the space's arrays. Its cut finds a design in any colourway, and the whole finds one piece."""
    pooled, histograms, kinds, settings, pieces, designs, prints = map(np.array, zip(*views, strict=True))
    pieces, designs = (np.unique(names, return_inverse=True)[1] for names in (pieces, designs))
    mean, histograms, whole = pooled.mean(axis=0), histograms.astype(np.float32), settings != Setting.SWATCH
    invariance = crop_invariance(pooled[whole], pieces[whole])
    directions = np.linalg.svd(_moves(pooled, kinds, settings) @ invariance, full_matrices=False)[2][:_MOVES]
    invariance = invariance - invariance @ directions.T @ directions
    axes = invariance @ whitened_axes(pooled @ invariance, _CUT + _CLOTH, whitening=0.1)

    # The directions in which colourways differ most are the cloth, and the others the cut.
    dyed = np.isin(settings, (Setting.PHOTO, Setting.FULL_LENGTH))
    differences = differences_within(pooled[dyed] @ axes, designs[dyed])
    cut, cloth = np.hsplit(axes @ np.linalg.eigh(differences.T @ differences)[1], [_CUT])

    print_axes, bias = _print_classifier(pooled - mean, prints)
    colour = np.linalg.eigh(histograms.T @ histograms)[1][:, -_COLOUR:]
    arrays = {"piece_shares": np.array(_SHARES), "piece_print_bias": bias}
    for name, values in zip(BLOCKS[PIECE], (cut, cloth, print_axes, colour), strict=True):
        arrays |= {
            f"{name}_mean": np.zeros(len(colour)) if values is colour else mean,
            f"{name}_axes": values,
        }
    return {name: values.astype(np.float16) for name, values in arrays.items()}


def _moves(pooled: np.ndarray, kinds: np.ndarray, settings: np.ndarray) -> np.ndarray:
    """Returns how each kind's mean vector moves from the street to each other setting."""
    moves = []
    for kind in np.unique(kinds):
        street = (kinds == kind) & (settings == Setting.STREET)
        for setting in (Setting.PHOTO, Setting.PART_LENGTH, Setting.CLOSE_UP, Setting.SHOP_PHOTO):
            if min(street.sum(), (other := (kinds == kind) & (settings == setting)).sum()) > _FEWEST_PIECES:
                moves.append(pooled[other].mean(axis=0) - pooled[street].mean(axis=0))
    return np.reshape(moves, (-1, pooled.shape[1]))


def _print_classifier(vectors: np.ndarray, prints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns weights and biases. They are pulled towards the prints' names, which alone serve a rare one."""
    text = attribute_vectors(vocabulary_data.SCHEMA)[[vocabulary_data.COLUMN[name] for name in PRINTS]]
    known = ~prints.all(axis=1)
    inputs, allowed, start = map(torch.from_numpy, (vectors[known], prints[known], _TEXT_SCALE * text.T))
    change, bias = (torch.zeros(shape, requires_grad=True) for shape in (start.shape, (len(PRINTS),)))
    optimizer = torch.optim.LBFGS([change, bias], max_iter=80, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        picks = (inputs @ (start + change) + bias).log_softmax(1).masked_fill(~allowed, -1e4).logsumexp(1)
        total = -picks.sum() / max(len(picks), 1) + _PULL * (change.square().sum() + 50 * bias.square().sum())
        total.backward()
        return total

    optimizer.step(loss)
    return (start + change).numpy(force=True), bias.numpy(force=True)
