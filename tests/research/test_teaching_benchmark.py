from dataclasses import replace

from fashion_browser.library.features.store import FeatureStore
from fashion_browser.research.benchmarks.teaching import teaching_figures


def test_each_group_is_taught_and_scored_beside_both_baselines(demo_dataset, tiny_model, tmp_path):
    dataset = replace(demo_dataset.take(range(60)), splits=["train", "train", "test"] * 20)
    with FeatureStore(tmp_path) as store:
        figure = next(teaching_figures(dataset, tiny_model, store.collect(tiny_model, dataset.paths)))
    assert figure.details and set(figure.details) <= set(dataset.schema.attributes)
    assert all(
        len(scores) == 3 and 0 < min(scores) <= max(scores) <= 100 for scores in figure.details.values()
    )
