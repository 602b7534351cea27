"""CSV, TSV, xlsx and JSON, with a row for each photo or box: a person's sheet, or a shop's export."""

from dataclasses import replace

from fashion_browser.datasets.formats.format import Format
from fashion_browser.datasets.formats.sheet import read, write
from fashion_browser.datasets.formats.sheet.table import JSON_LINES_SUFFIXES, is_json_array
from fashion_browser.translation import N_

CSV = Format(
    "csv",
    N_("Sheet (CSV)"),
    read.read,
    write.write,
    (".csv",),
    holds_labels=lambda path: True,  # Any may. `read.merit` chooses among the sheets of a folder.
    guess=read.guess,
    unit="row",
    holds=frozenset({"attributes", "group names"}),
)
TSV = replace(CSV, name="tsv", english_title=N_("Sheet (TSV)"), suffixes=(".tsv", ".tab", ".txt"))
XLSX = replace(CSV, name="xlsx", english_title=N_("Sheet (Excel)"), suffixes=(".xlsx", ".xlsm"))
JSON_LINES = replace(CSV, name="jsonl", english_title=N_("Sheet (JSON Lines)"), suffixes=JSON_LINES_SUFFIXES)
JSON_ARRAY = replace(
    CSV,
    name="json",
    english_title=N_("Sheet (JSON)"),
    write=None,
    suffixes=(".json",),
    holds_labels=is_json_array,
)
