import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from fashion_browser.library.features import store
from fashion_browser.research import data
from fashion_browser.research.results.__main__ import TABLES, main, with_table

PAGE = Path(__file__).parents[2] / "docs" / "results.md"


def test_the_page_has_every_table_and_no_other():
    page = PAGE.read_text("utf-8")
    assert page.count("<!-- table:") == len(TABLES)
    assert all(with_table(page, name, "") != with_table(page, name, "new") for name in TABLES)


def test_scoring_never_loads_pytorch_beside_faiss():
    probe = "import sys, fashion_browser.research.results.__main__; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", probe]).returncode == 0


def test_one_table_is_written_between_its_markers_and_made_again_without_a_photo(
    real_model, demo_dataset, tmp_path, monkeypatch
):
    (studio := tmp_path / "studio").mkdir()
    for number in range(8):  # Each item is one picture, twice.
        shutil.copy(demo_dataset.paths[number // 2], studio / f"{number}.jpg")
    (studio / "items.csv").write_text("path,item\n" + "".join(f"{n}.jpg,a{n // 2}\n" for n in range(8)))
    monkeypatch.setenv(data.DATA_VARIABLE, str(tmp_path))
    monkeypatch.setattr(data, "research_library_dir", lambda: tmp_path / "library")
    other = "<!-- table: inshop -->\nkept\n<!-- end -->\n"
    (page := tmp_path / "page.md").write_text(f"<!-- table: studio -->\nstale\n<!-- end -->\n{other}")

    main(["studio", "--page", str(page)])
    written = page.read_text("utf-8")
    assert written.startswith("<!-- table: studio -->\n| 8 queries | R@1 |")
    assert "| the whole look | 100.0 |" in written
    assert "stale" not in written
    assert written.endswith(other)

    monkeypatch.delattr(store, "load_for_analysis")
    main(["studio", "--page", str(page)])
    assert page.read_text("utf-8") == written
    with pytest.raises(SystemExit, match="has no inshop"):
        main(["inshop", "--page", str(page)])
    with pytest.raises(SystemExit, match="no place for “pieces”"):
        main(["pieces", "--page", str(page)])
