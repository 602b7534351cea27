"""What a sheet's columns mean, from their headings and values."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import islice

from fashion_browser.datasets.answers import SEPARATORS, code_words
from fashion_browser.datasets.options import ROLES, role_title
from fashion_browser.datasets.reading.photos import is_photo_name
from fashion_browser.datasets.values import RowError, is_blank, parse_number, tidy
from fashion_browser.errors import DatasetError
from fashion_browser.garments import LANDMARKS
from fashion_browser.translation import _
from fashion_browser.wording import listed

YES = ("true", "yes", "1", "y", "x", "✓", "✔", "1.0", "vrai", "oui", "wahr", "ja", "是")
NO = ("false", "no", "0", "n", "-1", "0.0", "faux", "non", "falsch", "nein", "否")

# Headings in lower case, without spaces or punctuation. Where several match, the earliest here wins.
_HEADINGS = {
    "photo": "path filepath imagepath photopath file filename imagefile imagefilename imagename image "
    "photo img picture images photos imageid fichier chemin datei bild archivo imagen foto "
    "图片 图像 照片 文件 文件名 路径 画像 "
    "imagesrc productimageurl imagelink baseimage hostedimageurls mainimageurl mainimage productimagefile1 "
    "productimageurl1 imageurl imageurls photourl image1 photo1 imageurl1",
    "category": "category label class categoryname classname labelname garment catégorie categorie classe "
    "étiquette kategorie categoría categoria 类别 分类 品类 類別 标签 カテゴリ garmenttype type",
    "tags": "tags tag keywords attributes labels motsclés",
    "split": "split set subset partition evaluationstatus 划分",
    "item": "item itemid sku product productid styleid article 款号",
    "annotation_id": "annotationid boxid",
    "model_labelled": "modellabelled modellabeled",
    "photo_width": "imagewidth imgwidth photowidth imagew imgw",
    "photo_height": "imageheight imgheight photoheight imageh imgh",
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
    r"|shoot|session|batch|group|fold|folder|published|taxable|tax|price|stock|inventory|shipping|featured"
    r"|currency|barcode|vendor|availability|handle|position|seo)($|[\W_])"
)
_MORE_PHOTOS = re.compile(
    r"(additional|other|variant|extra|gallery|more)(image|photo)s?(url|link|src)?s?\d*"
    r"|(product)?(image|photo|picture)(url|file)?\d+"
)
_REPEATABLE = ("attribute", "tags", "other", "more_photos", "regions")
_REGIONS = re.compile(r'\s*\[?\s*\{.*"(original_width|\w+labels)"\s*:', re.DOTALL)
_CHOICES = re.compile(r'\s*\[?\s*\{\s*"(choices|taxonomy)"\s*:')
_MOST_VALUES = 60


def named_role(heading: str) -> str | None:
    if prefix := _PREFIX.match(tidy(heading)):
        return "attribute" if prefix[1] else "tags"
    return _NAMED.get(squashed(heading), (None, 0))[0]


def group_name(heading: str) -> str:
    prefix = _PREFIX.match(heading)
    return heading[prefix.end() :] if prefix else "tags" if heading.lower() == "tags" else heading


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
    for heading, values in columns.items():  # Label Studio writes JSON where an answer isn't one word.
        marked = [value for value in values if '{"' in value[:3]] if heading not in roles else []
        if any(map(_REGIONS.match, marked)):
            roles[heading] = "regions"
        elif any(map(_CHOICES.match, marked)):
            roles[heading] = "tags"
    for heading in sorted(columns, key=lambda heading: _NAMED.get(squashed(heading), ("", 0))[1]):
        role = named_role(heading)
        if heading not in roles and role and _suits(role, heading, columns, roles):
            roles[heading] = role
    if "photo" not in roles.values():
        named_photos = (h for h, values in columns.items() if h not in roles and _mostly_photos(values))
        roles |= dict.fromkeys(list(named_photos)[:1], "photo")
    more = (h for h in columns if h not in roles and _MORE_PHOTOS.fullmatch(squashed(h)))
    roles |= {heading: "more_photos" for heading in more if _mostly_photos(columns[heading])}
    if "category" not in roles.values():
        single = (
            h for h in roles if h not in chosen and squashed(h) == "labels" and _one_name_each(columns[h])
        )
        roles |= dict.fromkeys(list(single)[:1], "category")
    if "category" not in roles.values() and {"x1", "box"} & set(
        roles.values()
    ):  # A box is a box of something.
        free = {squashed(heading): heading for heading in columns if heading not in roles}
        roles |= dict.fromkeys(
            [free[word] for word in ("kind", "object", "name") if word in free][:1], "category"
        )
    _settle_box(roles, chosen, columns)
    return {
        h: roles.get(h) or ("attribute" if _looks_like_attribute(h, columns[h]) else "other") for h in columns
    }


def _check(roles: Mapping[str, str]) -> None:
    for role, count in Counter(roles.values()).items():
        if role not in ROLES:
            cause = _("A column can't be “{role}”; choose from {roles} and so on.")
            raise DatasetError(cause.format(role=role, roles=", ".join(ROLES[:21])))
        if count > 1 and role not in _REPEATABLE:
            names = listed([heading for heading in roles if roles[heading] == role])
            cause = _("Only one column can be “{role}”, but {names} are; change one of them.")
            raise DatasetError(cause.format(role=role_title(role), names=names))


def _suits(role: str, heading: str, columns: Mapping[str, Sequence[str]], roles: Mapping[str, str]) -> bool:
    values = columns[heading]
    if role not in _REPEATABLE and role in roles.values():
        return False
    if role == "photo" and not any(map(str.strip, values)) and any(map(_mostly_photos, columns.values())):
        return False
    # "Top" and "Bottom" are garments as often as they are edges.
    if role in ("x1", "y1", "x2", "y2") and heading.lower() in ("top", "bottom", "left", "right"):
        return not is_flag_column(values) and any(value.strip()[:1].isdigit() for value in values)
    return True


def _settle_box(
    roles: dict[str, str], chosen: Mapping[str, str], columns: Mapping[str, Sequence[str]]
) -> None:
    """Beside a second corner, or with no first, width and height are no box's. They may be the photo's."""
    headings = {role: heading for heading, role in roles.items()}
    guessed = {
        role: headings[role] for role in ("width", "height") if headings.get(role, "") not in ("", *chosen)
    }
    if "x2" in headings or "x1" not in headings:
        edges = [
            [headings.get(role) for role in each] for each in (("x1", "x2", "width"), ("y1", "y2", "height"))
        ]
        holds = all(all(each) and _holds_boxes(*(columns[str(h)] for h in each)) for each in edges)
        roles |= {
            h: f"photo_{role}" if holds and "photo_width" not in headings else "other"
            for role, h in guessed.items()
        }
    if not {"x1", "box", *(f"{name}_x" for name in LANDMARKS)} & headings.keys():
        roles |= {h: "other" for h, role in roles.items() if role.startswith("photo_") and h not in chosen}


def _holds_boxes(starts: Sequence[str], ends: Sequence[str], sizes: Sequence[str]) -> bool:
    """Unlike a garment's measure, or the box's own."""
    fitting = []
    for texts in islice(zip(starts, ends, sizes, strict=True), 200):
        with suppress(RowError):
            start, end, size = map(parse_number, texts)
            fitting.append(end <= size + 1 and (size > end - start + 1 or not start))
    return sum(fitting) > 0.8 * len(fitting)


def _one_name_each(values: Sequence[str]) -> bool:
    return not any(mark in value for value in values for mark in SEPARATORS)


def _mostly_photos(values: Sequence[str]) -> bool:
    first = list(islice(filter(None, map(str.strip, values)), 50))
    return 2 * sum(map(is_photo_name, first)) > len(first)


def _looks_like_attribute(heading: str, values: Sequence[str]) -> bool:
    """Yes or no, or a few words that repeat."""
    if _BOOKKEEPING.search(heading.lower()) or named_role(heading) or _mostly_photos(values):
        return False
    if is_flag_column(values):
        return True
    words = code_words(set(values))
    counts = Counter(
        tidy(value).casefold() for value in values if not is_blank(value) or value.strip() in words
    )
    wordy = all(len(value) <= 40 and re.match(r"[^\W\d]|\d\S* ?[^\W\d]{3}", value) for value in counts)
    return wordy and 2 <= len(counts) <= min(_MOST_VALUES, max(counts.total() / 2, 6))


def squashed(heading: str) -> str:
    return re.sub(r"[\W_]+", "", tidy(heading).casefold())


# Headings in lower case, without spaces or punctuation. Where several match, the earliest here wins.
_OWN_PHOTO_HEADINGS = frozenset(
    {"imagesrc", "productimageurl", "imagelink", "baseimage", "hostedimageurls", "mainimageurl"}
    | {"productimagefile1", "productimageurl1"}
)
_COMMERCE = re.compile(
    r"(regular|sale|variant)?price|published|instock|taxstatus|currencycode|parent|quantity"
)
_SHOP_HEADINGS = {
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
    for role, words in _SHOP_HEADINGS.items():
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
