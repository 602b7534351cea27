"""Trains the two shipped piece heads."""

from collections.abc import Sequence

import torch

from fashion_browser.files import write_atomically
from fashion_browser.garments import FOUND_KINDS
from fashion_browser.inference import finder
from fashion_browser.inference.siglip.backbone import SIGLIP, open_backbone
from fashion_browser.research.release import piece_scenes as scenes
from fashion_browser.research.release.piece_data import PieceData
from fashion_browser.training.fitting import Run, fit
from fashion_browser.training.pieces import (
    Mix,
    PieceNetwork,
    PieceSample,
    export_head,
    head_inputs,
    piece_stage,
)

_SCALE_SAMPLE = 16
_SURE = 0.8


def free_mix(data: PieceData) -> Mix:
    """Returns the samples that may be used commercially."""
    return [
        (data.whole(), 555),
        (data.framed(scenes.full_length, 2), 700),
        (data.framed(scenes.in_one_colour, 1), 300),
        (data.framed(scenes.part_length, 1), 400),
        (data.framed(scenes.close_up, 1), 250),
        (data.framed(scenes.in_box, 2), 450),
        (data.framed(scenes.shop_photo, 1), 200),
        (data.people(500), 350),
        (data.catwalks(400), 300),
        (data.more_outfits(), 550),
        (data.at_home(), 300),
        (data.products(240), 120),
        (data.drawings(300), 120),
        (data.empty_streets(40), 20),
    ]


def research_mix(data: PieceData, teacher: finder.PieceHead) -> Mix:
    """Returns the further samples of the default head. The `teacher` fills in what their boxes leave open."""
    bloggers, shops = data.bloggers(2), data.deepfashion(1500)
    for sample in bloggers:
        cloth = teacher.maps(sample.output).classes[:-2].sum(axis=0) > _SURE
        sample.allowed[-2:] &= ~(cloth & sample.allowed[:-2][sample.whole[:-2] == 1].any(axis=0))
    for sample in shops:  # Left unlabelled, photos from shops would drift towards "an outfit".
        sample.whole[-2] = teacher.maps(sample.output).alone
    return [(bloggers, 3400), (data.catalogue(25), 700), (shops, 600)]


def new_head(mix: Mix) -> PieceNetwork:
    first = mix[0][0][0]
    head = PieceNetwork(first.codes.shape[2], len(first.pooled), len(FOUND_KINDS))
    head.fit_token_scale(head_inputs([x])["tokens"] for samples, _ in mix for x in samples[:_SCALE_SAMPLE])
    return head


def write_piece_heads(run: Run) -> None:
    """Trains the commercial head, and from it the default one, which learns from the other sets too."""
    data = PieceData(open_backbone(SIGLIP), run)
    free = free_mix(data)
    torch.manual_seed(run.job.seed)
    head = new_head(free)

    def trained(name: str, mix: Mix, epochs: int, rate: float) -> finder.PieceHead:
        fit(piece_stage(head, mix, name, epochs, rate), run)
        write_atomically(
            finder.head_file(name), graph := export_head(head, _two_shapes([*data.whole(), *data.at_home()]))
        )
        return finder.PieceHead(graph)

    teacher = trained(finder.COMMERCIAL_HEAD, free, epochs=12, rate=2e-3)
    trained(finder.DEFAULT_HEAD, [*free, *research_mix(data, teacher)], epochs=10, rate=1.5e-3)


def _two_shapes(samples: Sequence[PieceSample]) -> list[PieceSample]:
    return list({sample.codes.shape: sample for sample in samples}.values())[:2]
