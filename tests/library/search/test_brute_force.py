"""Search by piece agrees with comparing every piece of every photo, by the rules written out again here."""

import random

import numpy as np
import pytest

from fashion_browser.garments import CLOTHES, PIECE_KINDS, Box
from fashion_browser.imaging.colours import FAMILIES
from fashion_browser.library.library import Library
from fashion_browser.library.query import Filters, Query
from fashion_browser.library.records import PieceRef
from tests.library.helpers import put
from tests.library.outfits import BandModel, outfit


def score(model, wanted, piece):
    vectors = model.spaces.vectors("piece", np.array([x.analysis.features.vector for x in (wanted, piece)]))
    related = wanted.kind in CLOTHES and CLOTHES[wanted.kind] == CLOTHES.get(piece.kind)
    cosine = vectors[0] @ vectors[1]
    loss = 0.07 + 0.315 * np.clip((0.75 - cosine) / 0.3, 0, 1) if related else 0.7
    return cosine - loss * (wanted.kind != piece.kind)


@pytest.mark.parametrize("seed", range(2))
def test_any_run_of_changes_and_corrections_agrees_with_brute_force(tmp_path, tiny_model_dir, seed):
    chance, model = random.Random(seed), BandModel(tiny_model_dir)

    def new_outfit():
        pieces = [
            f"{chance.choice([*FAMILIES])} {kind}"
            for kind in chance.sample(PIECE_KINDS, chance.randint(2, 3))
        ]
        return outfit(*pieces, seed=chance.randrange(10**6))

    def write(library):
        put(tmp_path / f"photos/{chance.randrange(10)}.png", new_outfit())
        library.index([tmp_path / "photos"])

    def correct(library):
        photo = int(chance.choice(library.photos.ids()))
        *others, last = library.pieces.of([photo])[0]
        kind, box = chance.choice(PIECE_KINDS), Box(0, top := chance.uniform(0, 0.6), 1, top + 0.3)
        match chance.randrange(4):
            case 0 if others:
                library.corrections.remove(photo, last.ref)
            case 1:
                library.corrections.rename(photo, last.ref, kind)
            case 2:
                library.corrections.rebox(photo, last.ref, box)
            case _:
                library.corrections.add(photo, PieceRef(kind, box))

    with Library(tmp_path / "library", model) as library:
        for step in [write] * 8 + chance.choices([write, correct, correct, lambda x: x.history.undo()], k=20):
            step(library)
            analysis, kinds = library.analyze(new_outfit()), chance.sample(PIECE_KINDS, chance.choice((0, 4)))
            results = library.search(Query(analysis=analysis, piece=1), Filters(kinds=frozenset(kinds)), 4)
            best = {}
            for photo in library.photos.ids().tolist():
                pieces = [x for x in library.analyze(photo).pieces if x.kind in (kinds or PIECE_KINDS)]
                if pieces:
                    best[photo] = max((score(model, analysis.pieces[1], x), x.kind) for x in pieces)
            true = sorted((value for value, _kind in best.values()), reverse=True)
            assert results.scores == pytest.approx(true[:4], abs=3e-3)
            assert results.scores == pytest.approx([best[photo][0] for photo in results.ids], abs=3e-3)
            assert [piece.kind for piece in results.pieces] == [best[photo][1] for photo in results.ids]
