"""What only the shipped model can show."""

import numpy as np
import pytest
from PIL import Image

from fashion_browser.demo.folders import write_demo_dataset
from fashion_browser.garments import LANDMARKS
from fashion_browser.vocabulary import with_broader
from fashion_browser.wording import label_text


@pytest.fixture
def wardrobe(open_browser, real_model, tmp_path):
    """A small demo archive. Its files' names say nothing, so that words can't find them by name."""
    (tmp_path / "photos").mkdir()
    categories = {}
    for number, category in enumerate(("Dress", "Jeans", "Hoodie", "Shorts", "Blazer")):
        drawn = write_demo_dataset(tmp_path / category, 1, seed=number, height=320, categories=(category,))
        categories[drawn.paths[0].rename(tmp_path / "photos" / f"{number}.jpg")] = category
    browser = open_browser(tmp_path / "photos", model=real_model)
    browser.shown_categories = lambda: [categories[path] for path in browser.shown]
    return browser


def test_a_dropped_dress_gets_its_landmarks_its_category_and_the_other_dress(wardrobe, tmp_path):
    dress = write_demo_dataset(tmp_path / "new", 1, seed=9, height=320, categories=("Dress",))
    assert wardrobe.drop(dress.paths[0])

    markers = wardrobe.panel.view.markers
    errors = [np.hypot(*(dress.landmarks[0, LANDMARKS.index(m.name)] - (m.x, m.y))) for m in markers]
    assert len(markers) >= 6
    assert np.median(errors) < 16
    assert "Dress" in with_broader(wardrobe.panel.photo.shown_analysis.categories[0].name)
    assert next(iter(wardrobe.tags)) == label_text(wardrobe.panel.photo.shown_analysis.categories[0].name)
    assert wardrobe.shown_categories()[0] == "Dress"


def test_what_is_no_garment_gets_no_landmarks_or_tags_but_is_searched(wardrobe, tmp_path):
    Image.linear_gradient("L").save(tmp_path / "gradient.png")
    wardrobe.drop(tmp_path / "gradient.png")
    assert wardrobe.panel.status.text().startswith("No garment found")
    assert (wardrobe.panel.view.markers, wardrobe.tags, len(wardrobe.shown)) == ([], {}, 5)


def test_words_find_garments_and_steer_a_photo(wardrobe):
    box, searches = wardrobe.page.search_bar.box, {"blue denim jeans": "Jeans", "hooded sweatshirt": "Hoodie"}
    for words, category in searches.items():
        wardrobe.enter(box, words)
        assert wardrobe.shown_categories()[0] == category

    wardrobe.enter(box, "jeans")
    having = wardrobe.library.photos.counts().categories["Jeans"]
    assert wardrobe.page.search_bar.chips[0].note.split()[0] == str(having)

    wardrobe.double_click_photo(wardrobe.shown_categories().index("Dress"))
    for words, category in searches.items():
        wardrobe.enter(box, words)
        assert (wardrobe.panel.title.text(), wardrobe.shown_categories()[0]) == ("0.jpg", category)
