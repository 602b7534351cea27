"""Brings the catalogs in resources/locale up to date: `python packaging/translations.py`.

It adds each new phrase with an empty translation, drops those that are gone, and lists what is left to write.
"""

import ast
from collections.abc import Iterator
from pathlib import Path
from string import Formatter

from babel.messages import Catalog, Message
from babel.messages.pofile import write_po

import fashion_browser
from fashion_browser import vocabulary
from fashion_browser.datasets.dataset import SPLITS
from fashion_browser.garments import LANDMARKS, PARTS, PIECE_KINDS, display_name
from fashion_browser.imaging.colours import COLOUR_NAMES
from fashion_browser.inference.card import read_card
from fashion_browser.inference.store import commercial_model_dir, default_model_dir
from fashion_browser.inference.tags import TYPE_GROUP
from fashion_browser.translation import TRANSLATED, catalog_file, read_catalog


def marked_phrases(source: str) -> Iterator[tuple[str | tuple[str, str], str | None]]:
    """Yields each phrase that the code marks, with its context.

    Babel's own extractor would miss one that lies in an f-string, or deep in another's fields.
    """
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Call(ast.Name("_" | "N_"), [ast.Constant(str(phrase))]):
                yield phrase, None
            case ast.Call(ast.Name("pgettext"), [ast.Constant(str(context)), ast.Constant(str(phrase))]):
                yield phrase, context
            case ast.Call(
                ast.Name("ngettext" | "plural"), [ast.Constant(str(one)), ast.Constant(str(many)), _]
            ):
                yield (one, many), None


def phrases() -> Catalog:
    """Returns every phrase that the source marks, with the shipped labels and the models' texts."""
    found = Catalog()
    for path in sorted(Path(fashion_browser.__file__).parent.rglob("*.py")):
        for phrase, context in marked_phrases(path.read_text("utf-8")):
            found.add(phrase, context=context)
    labels = [*PIECE_KINDS, *PARTS, *LANDMARKS, *COLOUR_NAMES, *SPLITS, "query", "gallery"]
    labels += [TYPE_GROUP, *vocabulary.schema_of().attribute_groups]
    for card in map(read_card, (default_model_dir(), commercial_model_dir())):
        found.add(card.name, context="model")
        for text in (card.description, *card.terms):
            found.add(text)
    for label in labels:
        found.add(display_name(label), context="label")
    return found


def faults(catalog: Catalog, wanted: Catalog) -> Iterator[str]:
    """Yields a line for each translation that is missing, has other fields, or is no longer needed."""
    for message in _entries(wanted):
        translated = catalog.get(message.id, message.context)
        if (
            translated is None
            or translated.id != message.id
            or translated.fuzzy
            or not all(_forms(translated.string))
        ):
            yield f"No translation: {message.id!r}"
        elif any(_fields(text) != _fields(_forms(message.id)[-1]) for text in _forms(translated.string)):
            yield f"Other {{fields}} than the English: {message.id!r}"
    for message in _entries(catalog):
        if wanted.get(message.id, message.context) is None:
            yield f"No longer in the source: {message.id!r}"


def updated(catalog: Catalog, wanted: Catalog) -> Catalog:
    catalog.update(wanted, no_fuzzy_matching=True, update_creation_date=False)
    return catalog


def save(catalog: Catalog, language: str) -> None:
    """Writes the catalog sorted, unwrapped and without locations, so it changes only where a phrase does."""
    for message in _entries(catalog):
        message.flags &= {"fuzzy"}
    with catalog_file(language).open("wb") as file:
        write_po(file, catalog, width=0, no_location=True, sort_output=True, ignore_obsolete=True)


def _entries(catalog: Catalog) -> list[Message]:
    return [message for message in catalog if message.id]  # The one without an id is the header.


def _forms(text: str | tuple[str, ...] | list[str] | None) -> list[str]:
    return list(text) if isinstance(text, tuple | list) else [text or ""]


def _fields(text: str) -> set[tuple[str, str | None, str | None]]:
    try:
        return {(name, spec, kind) for _, name, spec, kind in Formatter().parse(text) if name is not None}
    except ValueError:
        return {(text, None, None)}  # A stray brace.


def main() -> None:
    wanted = phrases()
    for language in TRANSLATED:
        catalog = updated(read_catalog(language), wanted)
        save(catalog, language)
        print(catalog_file(language), *faults(catalog, wanted), sep="\n")


if __name__ == "__main__":
    main()
