import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageOps

from fashion_browser.desk import cutouts
from fashion_browser.desk.boards import photo_items
from fashion_browser.desk.cutouts import Cutting, Subject, load_item_image
from fashion_browser.errors import OutputError, PhotoError
from fashion_browser.garments import Box
from fashion_browser.imaging.silhouette import Silhouette
from fashion_browser.inference import sam
from fashion_browser.library.library import Library
from fashion_browser.library.records import PieceRef
from tests.inference import scene
from tests.library.helpers import put
from tests.library.scan.pictures import edited, picture

WEDGE = Silhouette.of_polygons([np.array([(0.2, 0.1), (0.6, 0.1), (0.2, 0.5)])])


@pytest.fixture
def path(tmp_path):
    (tmp_path / "photos").mkdir()
    scene.picture().save(tmp_path / "photos" / "look.png")
    return tmp_path / "photos" / "look.png"


@pytest.fixture
def library(tmp_path, tiny_model_dir, path):
    with Library(tmp_path / "library", scene.SceneModel(tiny_model_dir)) as library:
        library.index([path.parent])
        yield library


@pytest.fixture
def skirt(library):
    return photo_items(library, library.pieces.of(library.photos.ids())[0])[0]


def test_a_cut_is_rough_at_once_then_clean_and_stays_so_without_the_network_or_caches(
    library, skirt, segmenter, monkeypatch
):
    assert load_item_image(library, skirt, 300, wait=False).rough
    clean = load_item_image(library, skirt, None)
    assert not clean.problem and max(clean.image.size) == pytest.approx(370, abs=12)
    assert (np.asarray(clean.image)[..., 3] / 255).sum() == pytest.approx(
        scene.mask_of("skirt").sum(), rel=0.03
    )
    library.close()
    monkeypatch.setattr(sam, "is_ready", lambda _folder: False)
    for cache in [*library.folder.glob("features.sqlite*"), *library.folder.glob("thumbnails*")]:
        shutil.rmtree(cache) if cache.is_dir() else cache.unlink()
    with Library(library.folder, library.model) as reopened:
        assert load_item_image(reopened, skirt, None, wait=False) == clean


def test_without_the_network_our_mask_serves_and_an_export_says_so(library, skirt, path, tmp_path):
    (remark,) = cutouts.save_item(library, skirt, tmp_path / "skirt.png")
    assert "rough" in remark.reason and Image.open(tmp_path / "skirt.png").getextrema()[3] == (0, 255)
    with pytest.raises(OutputError, match="one of your photos"):
        cutouts.save_item(library, skirt, path, force=True)
    silhouette, rough = cutouts.outline_in_file(path, Subject(point=(300, 200)), library.model)
    assert rough and scene.iou(silhouette, "top") > 0.7
    with pytest.raises(PhotoError, match="shows: skirt, top"):
        cutouts.outline_in_file(path, Subject("hat"), library.model)


def test_a_mended_outline_is_that_pieces_alone_outlasts_its_renaming_and_can_be_undone(library, skirt, path):
    record, top = library.photos.record(skirt.photo), library.pieces.of([skirt.photo])[0][1].ref
    mended = cutouts.save_cutting(
        library, replace(skirt, flipped=True), Cutting(skirt.piece, WEDGE, None, False)
    )
    assert mended.width / mended.height == pytest.approx(240 / 320, rel=0.01)
    assert library.outlines.of(record, skirt.piece._replace(kind="dress")) == WEDGE
    assert library.outlines.of(record, top) is None is library.outlines.of(record, None)
    assert cutouts.outline_in_file(path, Subject("skirt"), library.model, library) == (WEDGE, False)
    (file,), _last = cutouts.scratch_files(library, [mended])
    assert (
        ImageOps.mirror(Image.open(file)).tobytes() == load_item_image(library, skirt, None).image.tobytes()
    )
    library.history.undo()
    assert library.outlines.of(record, skirt.piece) is None


def test_an_outline_and_a_crop_follow_their_picture_when_it_is_mirrored(library, skirt, path):
    other = put(path.with_name("other.bmp"), picture(0))
    library.index()
    item, piece = replace(skirt, photo=library.photos.find(other)), PieceRef("bag", WEDGE.box)
    item = cutouts.save_cutting(library, item, Cutting(piece, WEDGE, Box(0.1, 0.1, 0.4, 0.3), True))
    library.canvases.change(board := library.boards.create("Mood").id, "Add", [item])
    put(other, edited(picture(0), "mirrored"))
    library.index()
    (item,), _unplaced = library.canvases.read(board)
    assert item.crop == pytest.approx((0.6, 0.1, 0.9, 0.3), abs=0.02)
    moved = library.outlines.of(library.photos.record(item.photo), item.piece)
    assert moved.rings[0] == pytest.approx(abs(WEDGE.rings[0] - (1, 0)), abs=0.02)
