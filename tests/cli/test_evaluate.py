from fashion_browser.imaging.decode import load_photo
from tests.cli.process import run


def test_json_and_the_tables_give_the_same_scores(demo_dataset, tiny_model_dir, tiny_model):
    command = ("evaluate", demo_dataset.source, "--model", tiny_model_dir, "--split", "Test")
    (result,) = run(*command, "--json").lines
    assert (result["split"], result["photos"], result["failed"]) == ("test", 20, [])
    right = [
        demo_dataset.category(row)
        in [tag.name for tag in tiny_model.analyze(load_photo(demo_dataset.paths[row])).categories[:3]]
        for row in demo_dataset.rows_in("test")
    ]
    assert result["groups"][0]["top"]["3"] == result["scores"]["category_top3"] == sum(right) / 20 > 0
    assert sum(row["photos"] for row in result["classes"] if not row["group"]) == 20
    printed = " ".join(run(*command, "--classes").out.split())
    assert f"Category top-3 {result['scores']['category_top3']:.1%}" in printed
    assert f"Landmark NE, median {result['scores']['landmark_ne_median']:.3f}" in printed
    assert "Precision Recall F1" in printed


def test_items_are_searched_for_and_a_bad_row_is_remarked_on(demo_dataset, tiny_model_dir, tmp_path):
    a, b = demo_dataset.take(demo_dataset.rows_in("test")[:2]).paths
    (tmp_path / "items.csv").write_text(f"path,item\n{a},1\n{a},1\n{b},2\ngone.jpg,2\n")
    outcome = run("evaluate", tmp_path, "--model", tiny_model_dir)
    assert "Exact all 2 100.0%" in " ".join(outcome.out.split())
    assert "items.csv, line 5: There is no photo" in outcome.err


def test_failures_are_one_sentence(demo_dataset, tiny_model_dir):
    command = ("evaluate", demo_dataset.source, "--model", tiny_model_dir)
    assert "no text encoder" in run(*command, "--words").sentence
    assert run(*command, "--accept", "Tee").code == 2
