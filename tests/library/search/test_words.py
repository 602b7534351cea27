import numpy as np

from fashion_browser.demo.folders import write_demo_dataset
from fashion_browser.library.library import Library
from fashion_browser.library.query import Query
from tests.library.helpers import paths_of, put


def test_words_find_garments_and_steer_a_photo(tmp_path, real_model):
    for place, category in enumerate(("Dress", "Shorts")):
        drawn = write_demo_dataset(tmp_path / category, 3, height=224, categories=(category,))
        for number, path in enumerate(drawn.paths):
            put(tmp_path / "photos" / f"{place}{number}.jpg", path.read_bytes())

    with Library(tmp_path / "library", real_model) as library:
        library.index([tmp_path / "photos"])

        def shorts(query):
            return np.array([path.name[0] == "1" for path in paths_of(library, library.search(query).ids)])

        for words in ("shorts", "短裤", "un short décontracté", "not a dress"):
            assert shorts(Query(words=words))[:3].all(), words
        assert not shorts(Query(words="a dress"))[:3].any()

        dress = tmp_path / "photos/00.jpg"
        scores = []
        for words in ("a dress", "shorts"):
            results = library.search(Query(dress, words=words))
            scores.append(results.scores[np.argsort(results.ids)])
        gain = scores[1] - scores[0]
        assert gain[3:].min() > gain[:3].max()

        named = library.search(Query(words="12"))
        assert (named.named, paths_of(library, named.ids)[0].name, len(named.ids)) == (
            1,
            "12.jpg",
            6,
        )
        assert (np.diff(named.scores) <= 0).all()


def test_a_detail_that_no_tag_covers_is_excluded(tmp_path, real_model):
    for place, category in enumerate(("Sweater", "Button-Down", "Skirt")):
        drawn = write_demo_dataset(tmp_path / category, 3, height=224, categories=(category,))
        for number, path in enumerate(drawn.paths):
            put(tmp_path / "photos" / f"{place}{number}.jpg", path.read_bytes())

    with Library(tmp_path / "library", real_model) as library:
        library.index([tmp_path / "photos"])
        for words in ("top without a collar", "haut sans boutons"):
            first = library.search(Query(words=words), k=2).ids
            assert [path.name[0] for path in paths_of(library, first)] == ["0", "0"], words
