import pytest

from fashion_browser.library.library import Library
from fashion_browser.ui.page import AppContext
from tests.boxed_outfits import write_boxed_outfits


@pytest.fixture
def context(tmp_path, real_model):
    context = AppContext(Library(tmp_path / "library", real_model), real_model)
    yield context
    context.close()


def test_boxes_train_a_finder_whose_scores_stand_apart_from_naming(wizard, tmp_path, until, click):
    wizard.open(write_boxed_outfits(tmp_path, 4, 2))
    click(wizard.next_button)
    settings, results = wizard.settings, wizard.results
    until(lambda: "“rare” (1)" in settings.scarce.text())
    click(settings.find_classes)
    assert not settings.scarce.isVisible() and not settings.plan(tmp_path).job.finds_classes
    click(settings.find_classes)
    click(wizard.next_button)
    until(lambda: not wizard.training.running)
    assert wizard.step is results, wizard.training.status.text()
    until(lambda: results.tables)
    assert results.finding.isVisible() and results.tabs.tabText(1) == "Naming a given box"
    listed = {results.finding.item(row, 0).text().lower() for row in range(results.finding.rowCount())}
    held_out = wizard.training.outcome.held_out
    assert "zib" in listed and listed == set(map(held_out.category, range(len(held_out))))
    assert results.headline.text().startswith("With no box given")
