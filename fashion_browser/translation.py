"""The language of what the window says. Until one is chosen, as in every command, it is English."""

from gettext import NullTranslations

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
