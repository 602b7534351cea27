"""Translates the window's text. Until a language is chosen, as in every command, it is English."""

from collections.abc import Iterable
from gettext import GNUTranslations, NullTranslations
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

from fashion_browser.locations import shipped_dir

if TYPE_CHECKING:  # Babel is imported late, as English doesn't need it.
    from babel.messages import Catalog

_catalog = NullTranslations()


def _(phrase: str, /, **fields: object) -> str:
    """Translates a whole sentence or label, and fills in any fields given: `_("Open {name}", name=name)`."""
    text = phrase and _catalog.gettext(phrase)  # gettext would give its header for "".
    return text.format(**fields) if fields else text


def ngettext(one: str, many: str, count: int) -> str:
    return _catalog.ngettext(one, many, count)


def pgettext(context: str, phrase: str) -> str:
    """Translates a phrase that English spells like another, and so needs a context."""
    return _catalog.pgettext(context, phrase)


def N_(phrase: str) -> str:
    """Marks a constant for translation without translating it. Call `_` on it when it is shown."""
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
    global _in_use, _catalog
    _in_use = language if language in TRANSLATED else ENGLISH
    _catalog = translations(_in_use)


def translations(language: str) -> NullTranslations:
    """Compiles a language's catalog on the spot, so that no build step can leave it out of date."""
    if language == ENGLISH:
        return NullTranslations()
    from babel.messages.mofile import write_mo

    compiled = BytesIO()
    write_mo(compiled, read_catalog(language))
    return GNUTranslations(BytesIO(compiled.getvalue()))


def closest_language(preferred: Iterable[str]) -> str:
    """Returns the first language that we have among system tags such as "zh-Hans-CN", or else English."""
    by_code = {language.partition("_")[0]: language for language in LANGUAGES}
    codes = (tag.partition("-")[0] for tag in preferred)
    return next((by_code[code] for code in codes if code in by_code), ENGLISH)


def catalog_file(language: str) -> Path:
    return shipped_dir("resources") / "locale" / f"{language}.po"


def read_catalog(language: str) -> "Catalog":
    from babel.messages.pofile import read_po

    with catalog_file(language).open("rb") as file:
        return read_po(file)
