"""Words counts, durations, sizes and labels in the window's language."""

import re
from collections.abc import Sequence

from fashion_browser import vocabulary
from fashion_browser.garments import display_name
from fashion_browser.translation import ENGLISH, _, language_in_use, ngettext, pgettext

_MOST_LISTED = 12
_SHAPE_LETTER = re.compile("(?<![a-z])[a-z](?![a-zà-ÿ])")  # As in V-neck, A-line and 深V领.


def plural(one: str, many: str, count: int, **fields: object) -> str:
    """Returns the form of a sentence that fits the count: `plural("{count} photo", "{count} photos", 3)`."""
    return ngettext(one, many, int(count)).format(count=f"{count:,}", **fields)


def photo_count(count: int) -> str:
    """Returns a caption such as "3 photos". Within a sentence, use `plural`."""
    return plural("{count} photo", "{count} photos", count)


def piece_count(count: int) -> str:
    return plural("{count} piece", "{count} pieces", count)


def box_count(count: int) -> str:
    return plural("{count} box", "{count} boxes", count)


def percent(share: float) -> str:
    return f"{min(max(share, 0), 1):.0%}"


def describe_duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    hours = round(minutes / 60)
    if minutes < 1:
        return _("under a minute")
    if minutes < 90:
        return plural("about {count} minute", "about {count} minutes", minutes)
    if hours < 48:
        return plural("about {count} hour", "about {count} hours", hours)
    return plural("about {count} day", "about {count} days", round(hours / 24))


def describe_size(size: float) -> str:
    if size >= 1e9:
        return f"{size / 1e9:.1f} GB"
    return f"{size / 1e6:.0f} MB" if size >= 1e6 else f"{size / 1e3:.0f} KB"


def label_text(label: str) -> str:
    """Returns a label's name for display, which must never be stored or exported.

    The vocabulary's labels, kinds and groups have translations, and any other shows as it is.
    """
    if word := vocabulary.labels().get(label):
        name = _SHAPE_LETTER.sub(lambda letter: letter[0].upper(), _spellings_in_use(word)[0])
        return _capitalised(name) if word.group == vocabulary.CATEGORY else name
    return pgettext("label", display_name(label))


def label_title(label: str) -> str:
    """Returns `label_text` with a capital, for the start of a line."""
    return _capitalised(label_text(label))


def class_text(name: str) -> str:
    """Returns a dataset's own class for display. English keeps its owner's word: "Tee" stays "Tee"."""
    return display_name(name) if language_in_use() == ENGLISH else label_text(name)


def colour_text(name: str) -> str:
    """Returns a colour's name for display. "Denim" alone would read as the cloth."""
    return pgettext("label", "denim blue") if name == "denim" else label_text(name)


def colour_title(name: str) -> str:
    return _capitalised(colour_text(name))


def label_spellings(label: str) -> tuple[str, ...]:
    """Returns what a person may call a label, in English and in the window's language."""
    word = vocabulary.labels().get(label)
    return label, label_text(label), *((*word.synonyms, *_spellings_in_use(word)) if word else ())


def group_title(group: str) -> str:
    """Returns the heading for one of the vocabulary's groups, as a product description would put it."""
    titles = {
        "type": pgettext("group", "Type"),
        "fabric": pgettext("group", "Cloth"),
        "neckline": pgettext("group", "Neck"),
        "sleeve": pgettext("group", "Sleeve"),
        "making": pgettext("group", "Details"),
    }
    return titles.get(group) or label_title(group)


def _spellings_in_use(word: vocabulary.Word) -> tuple[str, ...]:
    return word.spellings.get(language_in_use().partition("_")[0]) or word.synonyms


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def model_title(name: str) -> str:
    """Returns a model's name, translated if it is a shipped one."""
    return pgettext("model", name)


def comma_list(items: list[str]) -> str:
    return pgettext("between the items of a list", ", ").join(items)


def listed(names: Sequence[str]) -> str:
    """Returns the names in quotes, as part of a sentence. A long list is cut short."""
    words = [_("“{name}”", name=name) for name in names[:_MOST_LISTED]]
    if len(names) > _MOST_LISTED:
        words[-1] = plural("{count} other", "{count} others", len(names) - _MOST_LISTED + 1)
    if len(words) < 2:
        return "".join(words)
    return _("{names} and {last}", names=comma_list(words[:-1]), last=words[-1])
