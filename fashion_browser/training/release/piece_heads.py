"""Trains the two piece heads. The default one is the commercial one, taught DeepFashion's boxes too."""

from pathlib import Path

import torch

from fashion_browser.files import write_atomically
from fashion_browser.inference import finder
from fashion_browser.inference.siglip.backbone import SIGLIP, open_backbone
from fashion_browser.training.fitting.loop import fit
from fashion_browser.training.fitting.run import Run
from fashion_browser.training.pieces import framings
from fashion_browser.training.pieces.head import PieceNetwork
from fashion_browser.training.pieces.space import space_arrays
from fashion_browser.training.pieces.stage import export_head, head_inputs, piece_stage
from fashion_browser.training.release.piece_data import PieceData
from fashion_browser.training.saving.model_folder import pack_arrays

_SCALE_SAMPLE = 16


def write_piece_heads(folder: Path, work: Path, run: Run) -> None:
    data = PieceData(folder, work, open_backbone(SIGLIP), run)
    whole, home, drawings = data.whole(), data.at_home(), data.drawings(300)
    parts, close_ups, products = (
        data.framed(frame, 1) for frame in (framings.part_length, framings.close_up, framings.shop_photo)
    )
    free = [
        (whole, len(whole)),
        (data.framed(framings.full_length, 4), 1000),
        (parts, 450),
        (close_ups, 330),
        (products, 280),
        (data.people(640), 520),
        (home, 400),
        (data.products(240), 160),
        (drawings, 150),
        (data.empty_streets(40), 20),
    ]
    torch.manual_seed(run.job.seed)
    head = PieceNetwork(whole[0].codes.shape[2], len(whole[0].pooled))
    head.fit_token_scale(head_inputs([one])["tokens"] for own, _ in free for one in own[:_SCALE_SAMPLE])

    def write(name: str) -> None:
        write_atomically(finder.head_file(name), export_head(head, [whole[0], home[0]]))

    fit(piece_stage(head, free, finder.COMMERCIAL_HEAD, epochs=20, rate=2e-3), run)
    write(finder.COMMERCIAL_HEAD)
    weak, teacher = (
        data.deepfashion(3600),
        finder.PieceHead(finder.head_file(finder.COMMERCIAL_HEAD).read_bytes()),
    )
    for sample in weak:  # Left unlabelled, photos from shops would drift towards "an outfit".
        sample.whole[-2] = teacher.maps(sample.seen).alone
    fit(piece_stage(head, [*free, (weak, 1200)], finder.DEFAULT_HEAD, epochs=3, rate=4e-4), run)
    write(finder.DEFAULT_HEAD)

    arrays = space_arrays(finder.PieceHead(b""), whole, [parts, close_ups, products], home)
    write_atomically(finder.space_file(), pack_arrays(arrays))
