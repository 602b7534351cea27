"""The language of what the window says. Until one is chosen, as in every command, it is English."""

from collections.abc import Iterable
from gettext import GNUTranslations, NullTranslations
from io import BytesIO
from pathlib import Path

from babel.messages import Catalog
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po

from fashion_browser.locations import shipped_dir

_catalog = NullTranslations()


def use_catalog(catalog: NullTranslations) -> None:
    global _catalog
    _catalog = catalog


def _(phrase: str) -> str:
    """Takes a whole sentence or label, with named fields: `_("Open {name}").format(name=name)`."""
    return phrase and _catalog.gettext(phrase)  # gettext would give its header for "".


def ngettext(one: str, many: str, count: int) -> str:
    return _catalog.ngettext(one, many, count)


def pgettext(context: str, phrase: str) -> str:
    """For a phrase that English spells like another."""
    return _catalog.pgettext(context, phrase)


def N_(phrase: str) -> str:
    """Marks a constant for the catalog, since it is made before a language is chosen. `_` it on use."""
    return phrase


ENGLISH = "en"
# Each is named in itself, for those who can't read the one in use. The brackets say "model-made".
TRANSLATED = {"zh_CN": "简体中文（由模型翻译）"}
LANGUAGES = {ENGLISH: "English", **TRANSLATED}
LANGUAGE_VARIABLE = "FASHION_BROWSER_TRAINER_LANGUAGE"  # How the app tells its trainer process.

_in_use = ENGLISH


def language_in_use() -> str:
    return _in_use


def use_language(language: str) -> None:
    global _in_use
    _in_use = language if language in TRANSLATED else ENGLISH
    use_catalog(translations(_in_use))


def translations(language: str) -> NullTranslations:
    """Compiled on the spot, so that no build step can leave them out of date."""
    if language == ENGLISH:
        return NullTranslations()
    compiled = BytesIO()
    write_mo(compiled, read_catalog(language))
    return GNUTranslations(BytesIO(compiled.getvalue()))


def closest_language(preferred: Iterable[str]) -> str:
    """The first that we have, of a system's tags such as "zh-Hans-CN". Any Chinese gets the Simplified."""
    by_code = {language.partition("_")[0]: language for language in LANGUAGES}
    codes = (tag.partition("-")[0] for tag in preferred)
    return next((by_code[code] for code in codes if code in by_code), ENGLISH)


def catalog_file(language: str) -> Path:
    return shipped_dir("resources") / "locale" / f"{language}.po"


def read_catalog(language: str) -> Catalog:
    with catalog_file(language).open("rb") as file:
        return read_po(file)
