from dataclasses import replace

import numpy as np
from pytest import approx

from fashion_browser.arrays import unit
from fashion_browser.datasets.labels import leave_out
from fashion_browser.evaluation.answers import collect_answers
from fashion_browser.evaluation.retrieval import (
    NONE,
    KMeansSearch,
    nearest,
    part_scores,
    retrieval_scores,
    word_scores,
)
from fashion_browser.inference.spaces import LOOK


def photographed(answers, pictures, items, splits=None):
    """Rows with one number in `pictures` look exactly alike."""
    dataset = replace(answers.dataset.take(pictures), items=items, splits=splits or [""] * len(items))
    return replace(answers, dataset=dataset, vectors=answers.vectors[pictures])


def recalls(retrieval, method):
    return {
        row.items: (row.queries, row.recall[1], row.recall[5])
        for row in retrieval.results
        if row.method == method
    }


def test_a_query_never_finds_itself_and_short_lists_are_padded():
    angles = np.radians([0, 10, 50, 120])
    vectors, rows = np.column_stack([np.cos(angles), np.sin(angles)]), np.arange(4)
    assert nearest(vectors, rows, rows, 2).tolist() == [[1, 2], [0, 2], [1, 0], [2, 1]]
    assert nearest(vectors, rows[:2], rows[1:3], 3).tolist() == [[1, 2, NONE], [2, NONE, NONE]]


def test_the_librarys_index_finds_what_exact_search_does_and_one_cell_less():
    vectors = unit(np.random.default_rng(0).normal(size=(600, 16)).astype(np.float32))
    queries, gallery = np.arange(50), np.arange(20, 600)
    exact, index = nearest(vectors, queries, gallery, 10), KMeansSearch(vectors, gallery)
    assert np.array_equal(index.nearest(queries, 10), exact)
    assert 0.2 < np.mean(index.nearest(queries, 10, cells=1)[:, 0] == exact[:, 0]) < 0.9


def test_queries_search_only_the_gallery_and_are_split_by_their_items_number(answers):
    items, splits = ["id_1", "id_2", "id_4", "id_1", "id_7", "id_2"], ["query"] * 3 + ["gallery"] * 3
    retrieval = retrieval_scores(photographed(answers, [0, 1, 1, 0, 1, 2], items, splits))
    assert (retrieval.protocol, retrieval.gallery) == ("query-gallery", 3)
    for method in ("exact", "kmeans", "raw_pooled"):
        assert recalls(retrieval, method) == {
            "all": (3, 1 / 3, 2 / 3),
            "odd": (1, 1, 1),
            "even": (2, 0, 1 / 2),
        }


def test_without_a_query_split_each_photo_with_a_partner_searches_the_rest(answers):
    retrieval = retrieval_scores(photographed(answers, [0, 0, 1, 1, 2, 2], ["a", "A", "b", "", "b", ""]))
    assert (retrieval.protocol, recalls(retrieval, "exact")) == (
        "each-against-the-rest",
        {"all": (4, 1 / 2, 1)},
    )
    assert retrieval_scores(answers) is None


def test_part_search_is_macro_averaged_over_the_values_that_apply(answers):
    dataset, spaces = answers.dataset, answers.model.spaces
    (collar,) = (scores for scores in part_scores(answers) if scores.part == "collar")
    assert sorted(collar.values) == ["crew_neckline", "square_neckline", "v_neckline"]
    assert collar.macro.by_part == approx(np.mean([value.by_part for value in collar.values.values()]))

    v_neck = dataset.attributes[:, dataset.schema.attributes.index("v_neckline")] == 1
    queries = np.flatnonzero(v_neck & spaces.members("collar", answers.vectors))
    for space, share in (("collar", "by_part"), (LOOK, "by_whole_photo")):
        hits = []
        for query in queries:
            scores = spaces.vectors(space, answers.vectors) @ spaces.query_vector(
                space, answers.vectors[query]
            )
            ranked = [row for row in np.argsort(-scores) if row != query]
            hits.append(v_neck[ranked][spaces.members(space, answers.vectors)[ranked]][:10].mean())
        assert getattr(collar.values["v_neckline"], share) == approx(np.mean(hits), abs=0.01)


def test_words_find_their_category_and_a_small_class_cant_fill_the_page(
    demo_dataset, real_model, scoring_store
):
    two = leave_out(demo_dataset, set(demo_dataset.schema.categories) - {"Tee", "Jeans"})
    tees, jeans = (
        np.flatnonzero(two.categories == two.schema.categories.index(name)) for name in ("Tee", "Jeans")
    )
    dataset = two.take([*np.repeat(tees[:3], 7), *np.repeat(jeans[:2], 5)])
    scores = word_scores(collect_answers(dataset, real_model, scoring_store))
    assert [(search.words, search.precision) for search in scores.searches] == [("Tee", 1), ("Jeans", 0.5)]
    assert scores.mean_precision == 0.75
