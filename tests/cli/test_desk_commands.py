import re

import pytest
from pypdf import PdfReader

from fashion_browser.demo.folders import write_demo_dataset
from fashion_browser.library.library import Library
from tests.cli.process import run

NO_DISPLAY = {"DISPLAY": "", "WAYLAND_DISPLAY": "", "QT_QPA_PLATFORM": ""}


@pytest.fixture
def options(tmp_path, tiny_model):
    """A library with eight dresses in a folder, and eight pairs of jeans on a board."""
    with Library(tmp_path / "library", tiny_model) as library:
        for category in ("Dress", "Jeans"):
            drawn = write_demo_dataset(tmp_path / category, 8, height=96, categories=[category])
            library.index([tmp_path / category])
            library.tags.add(ids := [library.photos.find(path) for path in drawn.paths], category)
        library.boards.create("Denim", ids)
    return "--library", tmp_path / "library", "--model", tiny_model.folder


def test_compare_prints_shares_and_saves_its_page(options, tmp_path):
    outcome = run(
        "compare", "Dress/", "denim", "--json", "--out", "page.pdf", *options, cwd=tmp_path, **NO_DISPLAY
    )
    assert outcome.code == 0, outcome.err
    (dress,) = (line for line in outcome.lines if (line["facet"], line["name"]) == ("category", "Dress"))
    assert (dress["a"], dress["b"], dress["notable"], dress["b_count"]) == (1, 0, True, 0)
    assert dress["a_count"] == dress["a_of"] > 0
    assert {line["facet"] for line in outcome.lines} == {"category", "attribute", "colour"}
    assert "Grew in Denim" in " ".join(PdfReader(tmp_path / "page.pdf").pages[0].extract_text().split())
    table = run("compare", tmp_path / "Dress", "Denim", *options).out.splitlines()
    assert any(
        re.fullmatch(r"\s*Categories +Jeans +0% \(0 of \d+\) +100% \((\d+) of \1\) +grew\s*", x)
        for x in table
    )
    assert "“Winter” is no folder" in run("compare", "Winter", "Denim", *options).sentence


def test_a_board_s_layout_needs_no_display(options, tmp_path):
    outcome = run(
        "boards", "export", "Denim", "--layout", "--out", tmp_path / "a.pdf", "--json", *options, **NO_DISPLAY
    )
    assert outcome.lines == [{"photos": 8, "failed": []}], outcome.err
    assert len(PdfReader(tmp_path / "a.pdf").pages[0].images) == 8
