"""Shops' exports, in which a product takes several rows, and most columns are bookkeeping."""

import re
from collections.abc import Mapping, Sequence

from fashion_browser.datasets.formats.sheet.columns import guess_roles, squashed

# Headings in lower case, without spaces or punctuation. Where several match, the earliest here wins.
_OWN_PHOTO_HEADINGS = frozenset(
    {"imagesrc", "productimageurl", "imagelink", "baseimage", "hostedimageurls", "mainimageurl"}
    | {"productimagefile1", "productimageurl1"}
)
_COMMERCE = re.compile(
    r"(regular|sale|variant)?price|published|instock|taxstatus|currencycode|parent|quantity"
)
_HEADINGS = {
    "item": (
        "handle",
        "urlhandle",
        "handleid",
        "itemgroupid",
        "productid",
        "productidnoneditable",
        "sku",
        "id",
    ),
    "category": (
        *("categories", "category", "type", "producttype", "customproducttype", "productcategory"),
        *("collection", "googleproductcategory"),
    ),
}
_DESCRIPTIVE = re.compile(
    r"colou?r|pattern|material|fabric|gender|\bfit\b|sleeve|neckline|style|season|^attribute:"
)
_VARIATION_TYPES = frozenset({"simple", "variable", "variation", "grouped", "external", "configurable"})
_PARENTS = ("parent", "parentsku")


def is_shop(headings: Sequence[str]) -> bool:
    words = set(map(squashed, headings))
    commerce = sum(bool(_COMMERCE.fullmatch(word)) for word in words)
    woocommerce = {"images", "categories"} <= words and (commerce or {"type", "sku"} <= words)
    return bool(words & _OWN_PHOTO_HEADINGS or woocommerce or ("image1" in words and commerce > 1))


def shop_roles(columns: Mapping[str, Sequence[str]], chosen: Mapping[str, str]) -> dict[str, str]:
    """Only what describes the garment is a label. The user's choices stand."""
    roles, settled = guess_roles(columns, chosen), {squashed(heading) for heading in chosen}
    free = {squashed(heading): heading for heading in columns if squashed(heading) not in settled}
    for heading in free.values():
        describes = _DESCRIPTIVE.search(heading.lower()) and roles[heading] == "attribute"
        if roles[heading] in ("attribute", "category", "item") and not describes:
            roles[heading] = "other"
    for role, words in _HEADINGS.items():
        filled = (free[word] for word in words if word in free and _says_something(columns[free[word]]))
        if role not in roles.values():
            roles |= dict.fromkeys(list(filled)[:1], role)
    return roles


def products(columns: Mapping[str, Sequence[str]], item: str | None) -> list[tuple[int, str]]:
    """For each row, its product's first row and its name. A variation names its parent by SKU or as id:12."""
    by_word = {squashed(heading): [value.strip() for value in values] for heading, values in columns.items()}
    count = len(next(iter(by_word.values())))
    ids, items = by_word.get("id", [""] * count), by_word[squashed(item)] if item else [""] * count
    parents = next((by_word[word] for word in _PARENTS if word in by_word), [""] * count)
    names = [own or number for own, number in zip(items, ids, strict=True)]
    firsts: dict[str, int] = {}
    for row, (name, number) in enumerate(zip(names, ids, strict=True)):
        firsts.setdefault(name, row)
        firsts.setdefault(f"id:{number}", row)
    found: list[tuple[int, str]] = []
    for row, (name, parent) in enumerate(zip(names, parents, strict=True)):
        if parent:
            found.append((firsts[parent], names[firsts[parent]]) if parent in firsts else (row, parent))
        elif not name and row and "productidnoneditable" in by_word:  # Squarespace leaves a variant's blank.
            found.append(found[-1])
        else:
            found.append((firsts[name] if name else row, name))
    return found


def shop_category(text: str) -> str:
    """Of "Sale, Clothing > Dresses", the end of the longest path."""
    has_root = "Default Category/" in text
    paths = (re.split(r"/" if has_root else r">", path) for path in re.split(r"(?<!\\)[,;]", text))
    return max(paths, key=len)[-1].replace("\\,", ",").strip()


def _says_something(values: Sequence[str]) -> bool:
    words = {value.split(",")[0].strip().lower() for value in values} - {""}
    return not words <= _VARIATION_TYPES
