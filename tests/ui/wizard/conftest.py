import shutil

import pytest

from fashion_browser.demo.folders import write_demo_dataset


@pytest.fixture(scope="session")
def class_folders(tmp_path_factory):
    """One folder a class, named in French, and in `new` a photo of each that is in no dataset."""
    root = tmp_path_factory.mktemp("classes")
    (root / "new").mkdir()
    for seed, (name, category, count) in enumerate((("Robe d'été", "Dress", 26), ("Pantalon", "Jeans", 20))):
        *photos, new = write_demo_dataset(
            root / "drawn", count + 1, seed, height=128, categories=[category]
        ).paths
        (root / "vêtements" / name).mkdir(parents=True)
        for photo in photos:
            shutil.move(photo, root / "vêtements" / name)
        shutil.move(new, root / "new" / f"{name}.jpg")
    return root


@pytest.fixture
def wizard(window, context):
    context.open_in("train")
    return window.workspace.page("train")
