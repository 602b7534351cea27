import shutil

from fashion_browser.library.query import Query
from tests.library.helpers import garment, put, with_other_features


def size_of(library):
    return sum(path.stat().st_size for path in library.folder.glob("features.sqlite*"))


def test_only_what_no_photo_needs_is_dropped(library, archive, model, tmp_path):
    dataset = [put(tmp_path / "dataset" / f"{seed}.jpg", garment(seed)) for seed in (20, 21)]
    library.features.collect(model, dataset)
    assert library.unused().bytes == 0
    tagged = library.photos.find(archive / "autumn/look 6.jpg")
    library.tags.add([tagged], "keep")
    shutil.rmtree(archive / "autumn"), dataset[1].unlink()
    library.index()
    expected, before, model.passes = library.search(Query(garment(0))).ids.tolist(), size_of(library), 0

    unused = library.unused()
    assert unused.photos == 5 + 1 and size_of(library) >= before
    assert library.drop_unused() == unused and size_of(library) < before - unused.bytes / 2
    assert library.unused().bytes == 0 and len(list(library.folder.rglob("*.webp"))) == 6 + 1
    assert library.photos.thumbnail(tagged) and library.features.collect(model, dataset[:1]).ready.all()
    library.index()
    assert library.search(Query(garment(0))).ids.tolist() == expected and model.passes == 0


def test_another_models_features_go_with_it_or_on_request(library, model, tmp_path):
    other = with_other_features(model.folder, tmp_path / "other")
    library.use_model(other)
    assert library.unused(other_models=True).bytes == 0  # The first is still what searches use.
    library.index()
    library.use_model(model)
    library.index()
    assert (library.unused().photos, library.unused(other_models=True).photos) == (0, 12)
    shutil.rmtree(other.folder)
    assert library.drop_unused().photos == library.switch_cost(other).to_analyse == 12
    assert library.switch_cost(model).to_analyse == 0
