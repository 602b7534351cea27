"""Guesses what a sheet's columns mean, from their values first and their headings second."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice

from fashion_browser.datasets import values
from fashion_browser.datasets.labels import SEPARATORS, YES, code_words, is_flag_column
from fashion_browser.datasets.options import ROLES, role_title, roles_by_heading
from fashion_browser.datasets.photo_finder import PhotoFinder, is_photo_name, photo_names
from fashion_browser.datasets.values import RowError, garment_likeness, is_blank, split_named
from fashion_browser.errors import DatasetError
from fashion_browser.garments import LANDMARKS, tidy
from fashion_browser.translation import _
from fashion_browser.wording import listed

# Headings in lower case, without spaces or punctuation. Where several match, the earliest here wins.
_HEADINGS = {
    "photo": "path filepath imagepath photopath file filename imagefile imagefilename imagename image "
    "photo img picture images photos imageid fichier chemin datei bild archivo imagen foto "
    "图片 图像 照片 文件 文件名 路径 画像 "
    "imagesrc productimageurl imagelink baseimage hostedimageurls mainimageurl mainimage productimagefile1 "
    "productimageurl1 imageurl imageurls photourl image1 photo1 imageurl1",
    "category": "category label class categoryname classname labelname garment catégorie categorie classe "
    "étiquette kategorie categoría categoria kategoria категория 类别 分类 品类 類別 标签 カテゴリ "
    "カテゴリー 카테고리 garmenttype producttype articletype type typ tipo тип kind "
    "categoryid labelid classid",
    "tags": "tags tag keywords attributes labels motsclés",
    "split": "split set subset partition evaluationstatus 划分",
    "item": "item itemid productcode stylecode styleno stylenumber modelcode parentsku sku product productid "
    "styleid article 款号 品番",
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
_PREFIX = re.compile(r"(?:(attributes?|attr)\s*[:_.]|(tags)\s*:)\s*(?=\S)", re.IGNORECASE)

# These match a heading's words, in lower case with spaces between them.
_BOOKKEEPING = re.compile(
    r"\b(by|notes?|comments?|remarks?|url|link|date|time|source|sender|author|user|photographer|annotator"
    r"|owner|licen[cs]e|status|checked|reviewed|shoot|session|batch|fold|folder|published|taxable|tax|price"
    r"|stock|inventory|shipping|featured|currency|barcode|vendor|availability|handle|position|seo|meta"
    r"|department|section|index|customer|is (valid|train|test)|remarques?|bemerkung(en)?|notas?|备注|備考)\b"
)
_CODE_WORDS = re.compile(r"\b(id|no|nr|num|number|code|key|código)\b|编号|代码|コード")
_NAME_WORDS = re.compile(r"\b(name|label|text|desc|nom|nombre)\b|名称|名")
_DESCRIPTIVE = re.compile(
    r"colou?r|pattern|appearance|print|material|fabric|gender|\bfit\b|sleeve|neck|collar|length|season"
    r"|couleur|motif|matière|farbe|muster|颜色|图案|面料|カラー|素材|цвет|^attribute"
)
_CATEGORY_HINT = re.compile(
    r"typ|tipo|[ck]at[eé]gor|class|kind|garment|gruppe|\bart\b|famil|soort|rodzaj|类|類|種"
)
_DESCRIPTION = re.compile(
    r"descri[pcz]|\bdesc\b|caption|beschreibung|beschrijving|bezeichnung|d[ée]signation|описание|描述|说明|説明|설명"
    r"|^((product|prod|item|article|display|short|long|full|produkt|artikel) ?)*"
    r"(name|title|text|body( html)?|titel|titre|nom|nombre|t[ií]tulo|nome|naam|libellé)"
    r"( (en|fr|de|es|zh|ja|du produit|del producto))?$"
    r"|^(商品|产品|製品)?(品?名|名称|标题)$|название|наименование|상품명"
)
_MORE_PHOTOS = re.compile(
    r"(additional|other|variant|extra|gallery|more)(image|photo)s?(url|link|src)?s?\d*"
    r"|(product)?(image|photo|picture)(url|file)?\d+"
)
_SHAPE_HEADING = re.compile(
    r"^box|bbox|bounding|polygon|segmentation|\brle\b|encoded pixels|^(x cent(er|re)|cent(er|re) x|cx)$"
)
_SHAPE_CELL = re.compile(
    r"""^(?=[\[({])(\D+\d+){4}|^(\w+ )?(-?\d{1,5}(\.\d+)?[,; ]+){3,}-?\d{1,5}(\.\d+)?$""", re.DOTALL
)
_REPEATABLE = ("attribute", "tags", "description", "other", "more_photos")
_SAMPLE = 200
_MOST_VALUES = 60
_MOST_DESCRIPTIVE_VALUES = 300  # A shop names many colours.
_MOST_COLOURWAYS = 12  # On average, in one item.


class Column:
    """A column's heading and cells, with the measures that the guesses go by."""

    def __init__(self, heading: str, cells: Sequence[str]) -> None:
        self.heading, self.cells = heading, cells
        self.words = " ".join(values.words_of(heading))
        self.is_bookkeeping = bool(_BOOKKEEPING.search(self.words))
        self.is_descriptive = bool(_DESCRIPTIVE.search(self.words))
        # Of "colour_code", the subject is colour.
        self.subject = _NAME_WORDS.sub("", _CODE_WORDS.sub("", self.words)).split()
        self.named_role, self.rank = named_role(heading), _NAMED.get(squashed(heading), ("", 99))[1]

    @cached_property
    def counts(self) -> Counter[str]:
        """The number of rows with each value that isn't blank."""
        counts = Counter(map(str.strip, self.cells))
        codes = code_words(counts)
        return Counter({value: n for value, n in counts.items() if value in codes or not is_blank(value)})

    @cached_property
    def sample(self) -> list[str]:
        """Distinct values from the whole length of the column."""
        return list(self.counts)[:: len(self.counts) // _SAMPLE + 1]

    def share(self, measure: Callable[[str], object]) -> float:
        """Returns the mean of a measure over the rows of `sample`. A result that is no number is 0 or 1."""
        results = ((measure(value[:500]), self.counts[value]) for value in self.sample)
        total = sum(n * (result if isinstance(result, float) else bool(result)) for result, n in results)
        return total / max(sum(self.counts[value] for value in self.sample), 1)

    def matches(self, finder: PhotoFinder) -> float:
        """Estimates how many of the distinct values name a photo."""
        hits = sum(any(map(finder.knows, photo_names(value[:2000])[:1])) for value in self.sample)
        return hits * len(self.counts) / max(len(self.sample), 1)

    def names_products(self, finder: PhotoFinder) -> bool:
        """Returns whether each value is a product's code, with which the names of its photos start."""
        # A season or a date may start the names too, but many rows share it.
        is_key = len(self.counts) > self.counts.total() / 2 and not self.has_file_names
        return is_key and not self.matches(finder) and self.share(finder.views_of) > 0.5

    @cached_property
    def garment_share(self) -> float:
        return self.share(lambda value: garment_likeness(value) if len(value) < 120 else 0)

    @property
    def has_file_names(self) -> bool:
        return self.share(is_photo_name) > 0.5

    @property
    def has_long_values(self) -> bool:
        """Whether the values are too long to equal a photo's name by chance."""
        return self.share(lambda value: len(value) > 4) > 0.5

    @property
    def is_flag(self) -> bool:
        return is_flag_column(self.counts)

    @cached_property
    def is_prose(self) -> bool:
        return self.share(_is_prose) > 0.5

    @cached_property
    def is_code(self) -> bool:
        return self.share(lambda value: re.fullmatch(r"[A-Z]{1,3}|[\w./-]*\d[\w./-]*", value, re.ASCII)) > 0.9

    @property
    def is_row_number(self) -> bool:
        numbers = [int(value) for value in self.counts if value.isdecimal() and len(value) < 8]
        count = len(self.cells)
        return numbers in (list(range(count)), list(range(1, count + 1)))

    @property
    def holds_shapes(self) -> bool:
        """Whether the cells look like boxes or outlines."""
        if re.search(r"size|taille|grösse|talla|尺码", self.words):  # "36, 38, 40, 42" is no box.
            return False
        by_heading = _SHAPE_HEADING.search(self.words) and not self.is_flag and not self.is_prose
        return self.share((re.compile(r"^[\[({]|^[\d.,; -]+$") if by_heading else _SHAPE_CELL).search) > 0.5


def named_role(heading: str) -> str | None:
    if prefix := _PREFIX.match(tidy(heading)):
        return "attribute" if prefix[1] else "tags"
    return _NAMED.get(squashed(heading), (None, 0))[0]


def group_name(heading: str) -> str:
    prefix = _PREFIX.match(heading)
    return heading[prefix.end() :] if prefix else "tags" if heading.lower() == "tags" else heading


def squashed(heading: str) -> str:
    return re.sub(r"[\W_]+", "", tidy(heading).casefold())


def guess_roles(
    cells: Mapping[str, Sequence[str]], chosen: Mapping[str, str], finder: PhotoFinder
) -> dict[str, str]:
    """Returns a role for each heading. The `chosen` roles stand, and no guess competes with them."""
    columns = {heading: Column(heading, texts) for heading, texts in cells.items()}
    headings = list(columns)
    roles = roles_by_heading(chosen, headings)
    _check_chosen(roles, columns)
    settled = set(roles)
    by_rank = sorted(columns.values(), key=lambda column: column.rank)

    def free() -> list[Column]:
        """Returns the columns with no role yet, those with the likeliest headings first."""
        return [column for column in by_rank if column.heading not in roles]

    def give(role: str, candidates: Iterable[Column]) -> None:
        if role in _REPEATABLE or role not in roles.values():
            taken = islice(candidates, None if role in _REPEATABLE else 1)
            roles.update((column.heading, role) for column in taken)

    if "photo" not in roles.values():
        give("photo", _photo_candidates(free(), finder))
    views = (column for column in free() if _MORE_PHOTOS.fullmatch(squashed(column.heading)))
    give("more_photos", (column for column in views if column.has_file_names))
    for column in free():
        if column.named_role not in (None, "photo", "category", "item") and _suits_its_heading(column):
            give(str(column.named_role), [column])
    give("split", (column for column in free() if len(column.counts) > 1 and column.share(split_named) == 1))
    give("other", (column for column in free() if _is_code_of_another(column, columns.values())))
    give("other", (column for column in free() if column.holds_shapes))
    if "category" not in roles.values():
        boxed = bool({"x1", "box"} & set(roles.values()))
        roles |= {column.heading: "category" for column in _category_columns(free(), boxed)}
    photo = next((columns[heading] for heading, role in roles.items() if role == "photo"), None)
    items = [column for column in free() if column.named_role == "item" and not _is_description(column)]
    items += [column for column in free() if photo and _starts_photo_names(column, photo)]
    # A code that several rows share keeps colourways together, which one code a row can't.
    give("item", sorted(items, key=lambda item: item.rank > 1 and len(item.counts) == item.counts.total()))
    give("description", filter(_is_description, free()))
    give("tags", (column for column in free() if column.named_role == "tags"))
    give("attribute", filter(_is_attribute, free()))
    _settle_box(roles, settled, columns)
    roles = {heading: roles.get(heading, "other") for heading in columns}
    return _shop_roles(roles, settled, columns) if is_shop(headings) else roles


def _check_chosen(roles: Mapping[str, str], columns: Mapping[str, Column]) -> None:
    for role, count in Counter(roles.values()).items():
        if role not in ROLES:
            cause = _("A column can't be “{role}”; choose from {roles} and so on.")
            raise DatasetError(cause.format(role=role, roles=", ".join(ROLES[:21])))
        headings = [heading for heading in roles if roles[heading] == role]
        one_hot = role == "category" and all(columns[h].is_flag or not columns[h].counts for h in headings)
        if count > 1 and role not in _REPEATABLE and not one_hot:
            cause = _("Only one column can be “{role}”, but {names} are; change one of them.")
            raise DatasetError(cause.format(role=role_title(role), names=listed(headings)))


def _photo_candidates(columns: list[Column], finder: PhotoFinder) -> list[Column]:
    """Returns the columns that may name the photos, the likeliest first."""
    plain = [column for column in columns if column.named_role == "photo" and column.counts]
    plain += [column for column in columns if column.has_file_names]
    if found := next((column for column in plain if column.matches(finder)), None):
        return [found]
    merits = {}
    for column in columns:
        # Small numbers match photos by chance, and so do labels: a few photos may be called dress.jpg.
        matches = 0 if column.is_flag else column.matches(finder)
        if matches >= len(column.counts) / 2 > 0 or (matches and column.is_code and column.has_long_values):
            merits[column] = matches / (1 + column.is_row_number), bool(_CODE_WORDS.search(column.words))
    products = [column for column in columns if not merits and column.names_products(finder)]
    products.sort(key=lambda column: -len(column.counts))
    named = [column for column in columns if column.named_role == "photo"]  # Its rows will say what is wrong.
    return [*sorted(merits, key=merits.__getitem__, reverse=True), *products, *plain, *named]


def _suits_its_heading(column: Column) -> bool:
    heading = squashed(column.heading)
    if heading in ("top", "bottom", "left", "right"):  # These are garments as often as they are edges.
        return not column.is_flag and any(value[:1].isdigit() for value in column.counts)
    if heading in ("set", "subset", "partition"):
        return not column.counts or any(map(split_named, column.counts))
    # A column of "labels" may turn out to be the category, and one of "tags" to be prose.
    return column.named_role != "tags" or bool(_PREFIX.match(column.heading))


def _is_code_of_another(column: Column, columns: Iterable[Column]) -> bool:
    """Returns whether the column only numbers what another one names, as colour_code beside colour."""
    if not column.is_code or column.named_role == "item" or len(column.counts) > 2 * _MOST_DESCRIPTIVE_VALUES:
        return False
    # With enough rows, a value for a value is no coincidence, whatever the headings say.
    telling = 4 <= len(column.counts) <= column.counts.total() / 3
    for other in columns:
        alike = other.subject == column.subject or (telling and len(other.counts) == len(column.counts))
        if alike and other.counts and not other.is_code:
            pairs = set(zip(column.cells, other.cells, strict=True))
            if len(pairs) <= 1.1 * len(set(column.cells)) and not other.is_prose:
                return True
    return False


def _category_columns(columns: list[Column], boxed: bool) -> list[Column]:
    """Returns the likeliest category column, or the columns of a one-hot sheet, or none."""
    merits = {column: _category_merit(column, boxed) for column in columns}
    if any(merits.values()):
        return [max(merits, key=merits.__getitem__)]
    flags = [column for column in columns if column.is_flag and not column.is_bookkeeping]
    for group in (flags, [column for column in flags if garment_likeness(column.heading)]):
        ticks = ([cell.strip().casefold() in YES for cell in column.cells] for column in group)
        per_row = Counter(map(sum, zip(*ticks, strict=True)))
        if len(group) > 1 and max(per_row) == 1 and per_row[1] >= 0.8 * per_row.total():
            return group
    return []


def _category_merit(column: Column, boxed: bool) -> float:
    """Returns 0 for a column that can't be the category. Garments' names count most, then the heading."""
    heading = squashed(column.heading)
    named = "category" in (column.named_role, named_role(column.words.removesuffix(" name")))
    named |= boxed and heading in ("object", "name")
    named |= heading == "labels" and not column.share(re.compile(f"[{SEPARATORS}]").search)
    if column.is_prose:
        return 0
    if named:
        return column.garment_share + (1 if column.garment_share > 0.25 else 0.3 if column.counts else 0.01)
    if column.is_descriptive or column.is_bookkeeping or column.named_role == "tags" or column.has_file_names:
        return 0
    if _CATEGORY_HINT.search(column.words):
        variety = len(column.counts) / (len(column.counts) + 1)  # The finer of two such columns wins.
        if column.garment_share > 0.25:
            return variety * (column.garment_share + 0.2)
        # In a language that the vocabulary lacks, "Tipologia" will do, but not "closure type".
        is_bare = " " not in column.words or "categor" in column.words
        return 0.1 * variety * (is_bare and not column.is_flag and _has_few_values(column))
    several = sum(garment_likeness(value) == 1 for value in column.sample if len(value) < 120) > 1
    return 0.8 * column.garment_share if several and column.garment_share > 0.5 else 0


def _starts_photo_names(column: Column, photo: Column) -> bool:
    """Returns whether the column is a product's code, which the names of its few colourways start with."""
    if not column.is_code or not 1 < column.counts.total() / len(column.counts) <= _MOST_COLOURWAYS:
        return False
    codes = [code.strip().lstrip("0") for code in column.cells[:_SAMPLE]]
    names = (re.split(r"[/\\]", name.strip())[-1].lstrip("0") for name in photo.cells)
    pairs = zip(codes, names, strict=False)
    starts = sum(len(code) > 2 and name.casefold().startswith(code.casefold()) for code, name in pairs)
    return starts > 0.9 * len(codes) and not column.is_bookkeeping


def _is_prose(text: str) -> bool:
    """Tells a sentence or a long title from a list of tags, whose parts are short and have no full stop."""
    if text[0] in "[{" or re.match(r"\w+://", text) or is_photo_name(text):
        return False
    plain = re.sub(r"<[^<>]*>", " ", text).strip()
    words = [len(re.findall(r"[^\W\d_][\w'’-]*", part)) for part in re.split(f"[{SEPARATORS}>/]", plain)]
    is_sentence = sum(words) > 3 and re.search(r"\w{3}[.!](\s|$)", plain)
    return bool(max(words) > 5 or is_sentence or re.search(r"[ぁ-ん一-鿿]{10}|。", plain))


def _is_description(column: Column) -> bool:
    if column.is_bookkeeping or column.is_code or column.has_file_names or not column.counts:
        return False
    if column.is_descriptive and _has_few_values(column) and not column.is_prose:  # "Colour description".
        return False
    distinct = len(column.counts) > max(column.counts.total() / 3, 6)
    titles = distinct and column.named_role != "tags" and column.share(lambda value: " " in value) > 0.8
    return bool(
        _DESCRIPTION.search(column.words)
        or column.is_prose
        or (titles and column.garment_share > 0.25 and not _CATEGORY_HINT.search(column.words))
    )


def _is_attribute(column: Column) -> bool:
    grouping = re.search(r"\bgroup\b", column.words) and not column.is_descriptive
    identifier = re.search(r"\bid\b", column.words) or column.named_role not in (None, "category")
    if column.is_bookkeeping or grouping or identifier or column.has_file_names:
        return False
    return column.is_flag or _has_few_values(column)


def _has_few_values(column: Column) -> bool:
    """Returns whether the cells hold a few words that repeat, singly or in lists."""
    counts = Counter[str]()
    for value, count in column.counts.items():
        for part in filter(None, map(tidy, re.split(f"[{SEPARATORS}]", value.casefold()))):
            if len(part) > 40 or not re.match(r"[^\W\d]|\d\S* ?[^\W\d]{3}", part):
                return False
            counts[part] += count
    if column.is_descriptive:
        return 2 <= len(counts) <= _MOST_DESCRIPTIVE_VALUES
    return 2 <= len(counts) <= min(_MOST_VALUES, max(counts.total() / 2, 6))


def _settle_box(roles: dict[str, str], settled: set[str], columns: Mapping[str, Column]) -> None:
    """Corrects the guessed roles of a box's columns, which only make sense together."""
    by_role = {role: columns[heading] for heading, role in roles.items()}
    guessed = {role: column.heading for role, column in by_role.items() if column.heading not in settled}
    if "x2" in by_role or "x1" not in by_role:  # Then width and height are no box's, but may be the photo's.
        axes = (("x1", "x2", "width"), ("y1", "y2", "height"))
        of_photo = "photo_width" not in by_role and all(
            by_role.keys() >= set(axis) and _holds_boxes(*(by_role[role].cells for role in axis))
            for axis in axes
        )
        for role in guessed.keys() & {"width", "height"}:
            roles[guessed[role]] = f"photo_{role}" if of_photo else "other"
    if not {"x1", "box", *(f"{name}_x" for name in LANDMARKS)} & by_role.keys():
        roles |= {h: "other" for h, role in roles.items() if role.startswith("photo_") and h not in settled}
    if "box" in guessed and len(by_role["box"].counts) > 1 and by_role["box"].share(_cant_be_corners) > 0.2:
        roles[guessed["box"]] = "box_xywh"


def _holds_boxes(starts: Sequence[str], ends: Sequence[str], sizes: Sequence[str]) -> bool:
    """Returns whether `sizes` are the photos', and neither a garment's measure nor the box's size."""
    fitting = []
    for texts in islice(zip(starts, ends, sizes, strict=True), _SAMPLE):
        with suppress(RowError):
            start, end, size = map(values.parse_number, texts)
            fitting.append(end <= size + 1 and (size > end - start + 1 or not start))
    return sum(fitting) > 0.8 * len(fitting)


def _cant_be_corners(cell: str) -> bool:
    with suppress(ValueError):
        x, y, third, fourth = map(values.parse_number, values.box_fields(cell))
        return 0 < third <= x or 0 < fourth <= y
    return False


# In a shop's export a product takes several rows, and most columns are bookkeeping.
_SHOP_PHOTO_HEADINGS = frozenset(
    {"imagesrc", "productimageurl", "imagelink", "baseimage", "hostedimageurls", "mainimageurl"}
    | {"productimagefile1", "productimageurl1"}
)
_COMMERCE = re.compile(
    r"(regular|sale|variant)?price|published|instock|taxstatus|currencycode|parent|quantity"
)
_SHOP_HEADINGS = {
    "item": "handle urlhandle handleid itemgroupid productid productidnoneditable sku id",
    "category": "categories category type producttype customproducttype productcategory collection "
    "googleproductcategory",
}
_VARIATION_TYPES = frozenset({"simple", "variable", "variation", "grouped", "external", "configurable"})


def is_shop(headings: Sequence[str]) -> bool:
    words = set(map(squashed, headings))
    commerce = sum(bool(_COMMERCE.fullmatch(word)) for word in words)
    woocommerce = {"images", "categories"} <= words and (commerce or {"type", "sku"} <= words)
    return bool(words & _SHOP_PHOTO_HEADINGS or woocommerce or ("image1" in words and commerce > 1))


def _shop_roles(guesses: dict[str, str], settled: set[str], columns: Mapping[str, Column]) -> dict[str, str]:
    """Returns the roles with the shop's item and category, and only what describes a garment as labels."""
    roles = dict(guesses)
    free = {squashed(h): column for h, column in columns.items() if h not in settled and roles[h] != "photo"}
    for column in free.values():
        role, describes = roles[column.heading], column.is_descriptive or "style" in column.words
        if role in ("category", "item") or (role == "attribute" and not describes):
            roles[column.heading] = "other"
    for role, words in _SHOP_HEADINGS.items():
        candidates = [free[word] for word in words.split() if word in free]
        candidates += [column for column in free.values() if guesses[column.heading] == role]
        for column in candidates:
            kinds = {value.split(",")[0].lower() for value in column.counts}
            if role not in roles.values() and not kinds <= _VARIATION_TYPES:
                roles[column.heading] = role
    return roles
