import shutil
from dataclasses import replace
from pathlib import Path

from fashion_browser.curation.training import data_fingerprint
from fashion_browser.library.features.store import FeatureStore


def test_a_fingerprint_follows_photos_labels_and_splits_but_not_names_or_order(demo_dataset, tmp_path):
    data = demo_dataset.take(range(6))
    copies = [Path(shutil.copy(path, tmp_path / f"{row}.jpg")) for row, path in enumerate(data.paths)]
    same = [data, replace(data, name="Moved", paths=copies).take([5, 3, 1, 0, 2, 4])]
    others = [
        replace(data, paths=data.paths[::-1]),
        replace(data, categories=(data.categories + 1) % 3),
        replace(data, attributes=1 - data.attributes),
        replace(data, boxes=data.boxes + 4),
        replace(data, splits=["test"] * 6),
        data.take(range(5)),
    ]
    with FeatureStore(tmp_path / "library") as store:
        assert len({data_fingerprint(one, store) for one in same}) == 1
        assert len({data_fingerprint(one, store) for one in [data, *others]}) == 7
