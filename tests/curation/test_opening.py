from dataclasses import replace

import pytest

from fashion_browser.cli.dataset_options import DatasetOptions
from fashion_browser.cli.options import SharedOptions
from fashion_browser.curation.opening import DatasetRequest, read_dataset
from fashion_browser.datasets.options import ReadOptions
from fashion_browser.datasets.splits import suggest_group
from tests.datasets.helpers import make_photos

CHOSEN = ReadOptions(roles={"rack": "category", "category": "attribute"}, group_by="note")


@pytest.fixture
def sheet(tmp_path, library):
    """A sheet that has been set up against the guess."""
    folder = tmp_path / "shop"
    make_photos(folder, *(f"{number}.jpg" for number in range(4)))
    rows = (f"{number}.jpg,{['Tee', 'Coat'][number % 2]},R{number // 2},n{number}\n" for number in range(4))
    (path := folder / "labels.csv").write_text("path,category,rack,note\n" + "".join(rows))
    first = read_dataset(DatasetRequest(path), library)
    assert first.is_new and set(first.dataset.schema.categories) == {"Tee", "Coat"}
    read_dataset(replace(first.request, options=CHOSEN), library)
    return path


def is_set_up(dataset):
    return (set(dataset.schema.categories), suggest_group(dataset)) == ({"R0", "R1"}, "note")


def test_it_is_found_by_the_file_by_its_folder_and_after_a_move_but_not_by_a_copy(sheet, library):
    for source in (sheet, sheet.parent):
        opened = read_dataset(DatasetRequest(source), library)
        assert is_set_up(opened.dataset) and not (opened.is_new or opened.problem)
    (copy := sheet.with_name("copy.csv")).write_bytes(sheet.read_bytes())
    assert read_dataset(DatasetRequest(copy), library).is_new
    moved = sheet.parent.rename(sheet.parent.with_name("moved")) / sheet.name
    assert is_set_up(read_dataset(DatasetRequest(moved), library).dataset)


def test_the_command_line_uses_it_and_its_own_options_come_first(sheet, library):
    options = SharedOptions(library=library.folder)
    assert is_set_up(DatasetOptions(sheet).open(options))
    overridden = DatasetOptions(sheet, column=["category=category"]).open(options)
    assert (set(overridden.schema.categories), suggest_group(overridden)) == ({"Tee", "Coat"}, "note")
    assert is_set_up(read_dataset(DatasetRequest(sheet), library).dataset)


def test_a_column_that_is_gone_is_named_and_counts_again_when_it_returns(sheet, library):
    text = sheet.read_text()
    sheet.write_text(text.replace("note", "remark"))
    opened = read_dataset(DatasetRequest(sheet), library)
    assert "“note”" in opened.problem and set(opened.dataset.schema.categories) == {"R0", "R1"}
    sheet.write_text(text)
    assert is_set_up(read_dataset(DatasetRequest(sheet), library).dataset)


def test_choices_that_clash_are_shown_and_not_saved(sheet, library):
    clashing = ReadOptions(roles={"rack": "category", "category": "category"})
    opened = read_dataset(DatasetRequest(sheet, clashing, sets_up=True), library)
    assert opened.dataset is None and "Only one column" in opened.problem
    assert [guess.role for guess in opened.guesses.columns].count("category") == 2
    assert is_set_up(read_dataset(DatasetRequest(sheet), library).dataset)
