from dataclasses import replace

from fashion_browser.research.benchmarks.teaching import measure_teaching


def test_each_group_is_taught_and_scored_beside_both_baselines(demo_dataset, bench):
    dataset = replace(demo_dataset.take(range(60)), splits=["train", "train", "test"] * 20)
    figure, *_others = measure_teaching(bench, dataset)
    assert figure.details and set(figure.details) <= set(dataset.schema.attributes)
    assert all(
        len(scores) == 3 and 0 < min(scores) <= max(scores) <= 100 for scores in figure.details.values()
    )
