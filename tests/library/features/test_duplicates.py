from io import BytesIO

from PIL import Image

from fashion_browser.imaging.scan import find_photos
from fashion_browser.library.features import duplicates
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.library.query import Query
from tests.library.helpers import blotches, garment, paths_of, put


def resaved(data, scale=1.0, quality=60, change=lambda image: image):
    image = change(Image.open(BytesIO(data)).convert("RGB"))
    buffer = BytesIO()
    image.resize([round(edge * scale) for edge in image.size]).save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()


def test_copies_are_grouped_and_other_colours_are_not(library, archive):
    original = put(archive / "original.jpg", garment(2, height=480))
    (archive / "spring/look 2.jpg").unlink()
    small = put(archive / "a small one.jpg", resaved(original.read_bytes(), 0.5))
    put(
        archive / "dyed.jpg",
        resaved(original.read_bytes(), change=lambda i: Image.merge("RGB", i.split()[::-1])),
    )
    copy = put(archive / "copy.jpg", garment(0))
    library.index()
    groups = {group.exact: paths_of(library, group.ids) for group in library.duplicates()}
    assert groups == {True: [archive / "spring/look 0.jpg", copy], False: [original, small]}

    assert set(paths_of(library)) - set(paths_of(library, library.photos.ids(fold_duplicates=True))) == {
        copy,
        small,
    }
    results = library.search(Query(small), k=5, fold_duplicates=True)
    assert len(results.ids) == 5 and library.photos.find(original) not in results.ids
    assert results.folded[library.photos.find(small)] == [library.photos.find(original)]


def test_sorting_finds_the_pairs_that_comparing_all_does(tmp_path, monkeypatch):
    paths = [put(tmp_path / f"{seed}.bmp", blotches(seed)) for seed in range(150)]
    paths += [put(tmp_path / f"{seed}.jpg", resaved(blotches(seed), 3, 90)) for seed in range(20)]
    paths += [put(tmp_path / f"empty {number}.jpg", b"") for number in range(2)]
    monkeypatch.setattr(duplicates, "_ALL_PAIRS", 0)
    with FeatureStore(tmp_path / "store") as store:
        assert [group.ids.tolist() for group in store.duplicates(paths)] == [[150 + n, n] for n in range(20)]


def test_other_views_and_colours_of_shop_photos_are_not_copies(shared_data, tmp_path):
    paths = find_photos(shared_data / "studio")
    copies = [
        put(tmp_path / f"{n}.jpg", resaved(paths[n].read_bytes(), 0.4)) for n in range(0, len(paths), 8)
    ]
    with FeatureStore(tmp_path / "store") as store:
        groups = [group.ids.tolist() for group in store.duplicates(paths + copies)]
    assert groups == [[8 * n, len(paths) + n] for n in range(len(copies))]
