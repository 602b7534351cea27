"""`python -m fashion_browser.research.results [TABLE…]` makes tables again, and puts them in their page."""

import argparse
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from fashion_browser.errors import FashionBrowserError
from fashion_browser.files import write_atomically
from fashion_browser.inference.model import Model
from fashion_browser.inference.siglip import weights
from fashion_browser.inference.store import default_model_dir
from fashion_browser.library.library import Library
from fashion_browser.research import data
from fashion_browser.research.markdown import markdown_table
from fashion_browser.research.results import search, tags
from fashion_browser.research.results.scorer import Scorer

# To add a table, list a function that returns its rows in one of these, and put its markers in the page.
TABLES = tags.TABLES | search.TABLES


def main(arguments: Sequence[str] | None = None) -> None:
    description = f"Score the shipped models on the photos in {data.DATA_VARIABLE}."
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"of {', '.join(TABLES)}; by default, all")
    parser.add_argument(
        "--page", type=Path, default=Path("docs/results.md"), help="the page to write them in"
    )
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.tables if name not in TABLES]:
        parser.error(f"there is no table “{unknown[0]}”; choose from {', '.join(TABLES)}")
    if not options.page.is_file():
        parser.error(f"there is no {options.page}; run this in a checkout, or give --page")
    names = options.tables or list(TABLES)
    try:
        for name in names:  # A missing marker shouldn't come to light only after the scoring.
            with_table(options.page.read_text("utf-8"), name, "")
        weights.download()
        with Library(data.research_library_dir(), Model(default_model_dir())) as library:
            scorer = Scorer(library)
            for name in names:
                table = markdown_table(TABLES[name](scorer))
                print(f"{name}\n\n{table}", flush=True)
                page = with_table(options.page.read_text("utf-8"), name, table)
                write_atomically(options.page, page.encode())
    except FashionBrowserError as error:
        sys.exit(str(error))


def with_table(page: str, name: str, table: str) -> str:
    """Returns the page with `table` in place of whatever stood between its markers."""
    start, end = f"<!-- table: {name} -->\n", "<!-- end -->"
    between = re.compile(f"(?<={re.escape(start)})(?:(?!<!--).)*(?={end})", re.DOTALL)
    if not between.search(page):
        raise FashionBrowserError(f"The page has no place for “{name}”; add {start.strip()} and {end}.")
    return between.sub(lambda match: f"{table}\n", page)


if __name__ == "__main__":
    main()
