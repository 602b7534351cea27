import importlib

import pytest
from babel.messages import Catalog

from fashion_browser.translation import TRANSLATED, read_catalog


@pytest.fixture
def translations(scripts):
    return importlib.import_module("translations")


@pytest.mark.parametrize("language", TRANSLATED)
def test_every_phrase_and_shipped_label_is_translated(translations, language):
    wanted = translations.phrases()
    assert wanted.get("Add a photo folder")
    assert wanted.get("jewellery", "label")
    if faults := list(translations.faults(read_catalog(language), wanted)):
        advice = f"Run “python packaging/translations.py”, and fill in resources/locale/{language}.po:"
        pytest.fail("\n".join([advice, *faults]), pytrace=False)


def test_a_phrase_is_found_within_the_fields_of_another(translations):
    source = '_("Open {name}", name=shorten(title or pgettext("board", "Untitled")), other=_(variable))'
    assert list(translations.marked_phrases(source)) == [("Open {name}", None), ("Untitled", "board")]


def test_each_fault_is_named_and_an_update_keeps_what_is_translated(translations):
    wanted, catalog = Catalog(), Catalog(locale="zh_CN")
    for phrase in ("New", "Open {name}", "Close {name}", "{share:.0%}", ("One box", "{count} boxes")):
        wanted.add(phrase)
    wanted.add("Open {name}", context="label")
    catalog.add("Open {name}", "打开 {name}")
    catalog.add("Close {name}", "关闭 {name")
    catalog.add("{share:.0%}", "{share}")
    catalog.add(("One box", "{count} boxes"), ("一个框",))
    catalog.add("Old", "旧")
    left = [
        "No translation: 'New'",
        "Other {fields} than the English: 'Close {name}'",
        "Other {fields} than the English: '{share:.0%}'",
        "Other {fields} than the English: ('One box', '{count} boxes')",
        "No translation: 'Open {name}'",
    ]
    assert list(translations.faults(catalog, wanted)) == [*left, "No longer in the source: 'Old'"]
    assert list(translations.faults(translations.updated(catalog, wanted), wanted)) == left
