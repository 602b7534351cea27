"""What a sheet's columns mean, from their headings and values."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import PurePath

from fashion_browser.datasets.names import is_blank, tidy
from fashion_browser.datasets.options import ROLES
from fashion_browser.errors import DatasetError
from fashion_browser.garments import LANDMARKS
from fashion_browser.imaging.formats import PHOTO_SUFFIXES

YES = ("true", "yes", "1", "y", "x", "✓", "✔", "1.0", "vrai", "oui", "wahr", "ja", "是")
NO = ("false", "no", "0", "n", "-1", "0.0", "faux", "non", "falsch", "nein", "否")
LIST_SEPARATORS = re.compile(r"[;,|，；、\n]")

# Headings in lower case, without spaces or punctuation. Where several match, the earliest here wins.
_HEADINGS = {
    "photo": "path filepath imagepath photopath file filename imagefile imagefilename imagename image "
    "photo img picture images photos imageid fichier chemin datei bild archivo imagen foto "
    "图片 图像 照片 文件 文件名 路径 画像",
    "category": "category label class categoryname classname labelname garment catégorie categorie classe "
    "étiquette kategorie categoría categoria 类别 分类 品类 類別 标签 カテゴリ garmenttype type",
    "tags": "tags tag keywords attributes labels motsclés",
    "split": "split set subset partition evaluationstatus 划分",
    "item": "item itemid sku product productid styleid article 款号",
    "box": "box bbox boundingbox",
    "x1": "x1 xmin left boxx1 bboxx1 boxx bboxx x",
    "y1": "y1 ymin top boxy1 bboxy1 boxy bboxy y",
    "x2": "x2 xmax right boxx2 bboxx2",
    "y2": "y2 ymax bottom boxy2 bboxy2",
    "width": "boxwidth bboxwidth boxw bboxw w width",
    "height": "boxheight bboxheight boxh bboxh h height",
} | {
    f"{name}_{part}": " ".join(name.replace("_", "") + ending for ending in endings.split())
    for name in LANDMARKS
    for part, endings in (("x", "x"), ("y", "y"), ("visibility", "visibility visible vis v"))
}
_NAMED = {word: (role, rank) for role, words in _HEADINGS.items() for rank, word in enumerate(words.split())}
_PREFIX = re.compile(r"(?:(attribute|attr)\s*[:_.]|(tags)\s*:)\s*(?=\S)", re.IGNORECASE)
_BOOKKEEPING = re.compile(
    r"(^|[\W_])(id|by|notes?|comments?|remarks?|description|title|name|url|link|date|time|source"
    r"|sender|author|user|photographer|annotator|owner|licen[cs]e|status|checked|reviewed"
    r"|shoot|session|batch|group|fold|folder)($|[\W_])"
)
_REPEATABLE = ("attribute", "tags", "other")
_MOST_VALUES = 60


def named_role(heading: str) -> str | None:
    if prefix := _PREFIX.match(tidy(heading)):
        return "attribute" if prefix[1] else "tags"
    return _NAMED.get(_squashed(heading), (None, 0))[0]


def group_name(heading: str) -> str:
    prefix = _PREFIX.match(heading)
    return heading[prefix.end() :] if prefix else "tags" if heading.lower() == "tags" else heading


def is_photo_name(text: str) -> bool:
    return PurePath(text).suffix.lower() in PHOTO_SUFFIXES


def is_flag_column(values: Sequence[str]) -> bool:
    words = {value.strip().casefold() for value in set(values) if not is_blank(value)}
    return bool(words) and words <= {*YES, *NO}


def guess_roles(columns: Mapping[str, Sequence[str]], chosen: Mapping[str, str]) -> dict[str, str]:
    """A role for each heading. The user's choices stand, and no guess competes with them."""
    spellings = {tidy(heading).casefold(): heading for heading in columns}
    roles = {
        h: role
        for name, role in chosen.items()
        if (h := name if name in columns else spellings.get(tidy(name).casefold()))
    }
    _check(roles)
    for heading in sorted(columns, key=lambda heading: _NAMED.get(_squashed(heading), ("", 0))[1]):
        role = named_role(heading)
        if heading not in roles and role and _suits(role, heading, columns[heading], roles):
            roles[heading] = role
    if "photo" not in roles.values():
        named_photos = (h for h, values in columns.items() if h not in roles and _mostly_photos(values))
        roles |= dict.fromkeys(list(named_photos)[:1], "photo")
    if "category" not in roles.values():
        single = (
            h for h in roles if h not in chosen and _squashed(h) == "labels" and _one_name_each(columns[h])
        )
        roles |= dict.fromkeys(list(single)[:1], "category")
    _settle_box(roles, chosen)
    return {
        h: roles.get(h) or ("attribute" if _looks_like_attribute(h, columns[h]) else "other") for h in columns
    }


def _check(roles: Mapping[str, str]) -> None:
    for role, count in Counter(roles.values()).items():
        if role not in ROLES:
            raise DatasetError(
                f"A column can't be “{role}”; choose from {', '.join(list(ROLES)[:15])} and so on."
            )
        if count > 1 and role not in _REPEATABLE:
            names = " and ".join(f"“{heading}”" for heading in roles if roles[heading] == role)
            raise DatasetError(
                f"Only one column can be “{ROLES[role]}”, but {names} are; change one of them."
            )


def _suits(role: str, heading: str, values: Sequence[str], roles: Mapping[str, str]) -> bool:
    if role not in _REPEATABLE and role in roles.values():
        return False
    # "Top" and "Bottom" are garments as often as they are edges.
    if role in ("x1", "y1", "x2", "y2") and heading.lower() in ("top", "bottom", "left", "right"):
        return not is_flag_column(values) and any(value.strip()[:1].isdigit() for value in values)
    return True


def _settle_box(roles: dict[str, str], chosen: Mapping[str, str]) -> None:
    """Beside a second corner, or with no first, width and height are the photo's."""
    taken = set(roles.values())
    if "x2" in taken or "x1" not in taken:
        roles |= {h: "other" for h, role in roles.items() if role in ("width", "height") and h not in chosen}


def _one_name_each(values: Sequence[str]) -> bool:
    return not any(map(LIST_SEPARATORS.search, values))


def _mostly_photos(values: Sequence[str]) -> bool:
    first = [value.strip() for value in values[:50] if value.strip()]
    return 2 * sum(map(is_photo_name, first)) > len(first)


def _looks_like_attribute(heading: str, values: Sequence[str]) -> bool:
    """Yes or no, or a few words that repeat."""
    if _BOOKKEEPING.search(heading.lower()) or named_role(heading) or _mostly_photos(values):
        return False
    if is_flag_column(values):
        return True
    counts = Counter(tidy(value).casefold() for value in values if not is_blank(value))
    wordy = all(len(value) <= 40 and re.match(r"[^\W\d]|\d\S* ?[^\W\d]{3}", value) for value in counts)
    return wordy and 2 <= len(counts) <= min(_MOST_VALUES, max(counts.total() / 2, 6))


def _squashed(heading: str) -> str:
    return re.sub(r"[\W_]+", "", tidy(heading).casefold())
