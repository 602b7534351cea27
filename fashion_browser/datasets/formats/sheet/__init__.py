"""A CSV, TSV or xlsx file with a row for each photo or for each box: a person's own, or a shop's export."""

from dataclasses import replace

from fashion_browser.datasets.formats.format import Format
from fashion_browser.datasets.formats.sheet import read, write
from fashion_browser.translation import N_

CSV = Format(
    "csv",
    N_("Sheet (CSV)"),
    read.read,
    write.write,
    (".csv",),
    read.holds_labels,
    guess=read.guess,
    unit="row",
    holds=frozenset({"attributes", "group names"}),
)
TSV = replace(CSV, name="tsv", english_title=N_("Sheet (TSV)"), suffixes=(".tsv", ".tab", ".txt"))
XLSX = replace(CSV, name="xlsx", english_title=N_("Sheet (Excel)"), suffixes=(".xlsx", ".xlsm"))
