"""Which of a photo's tags show, and in what order."""

from typing import Literal

from fashion_browser.inference.analysis import Analysis
from fashion_browser.library.records import PhotoTag
from fashion_browser.translation import _
from fashion_browser.wording import label_text, percent, plural

# Whose tags show: the photo's, or those of its main garment or of another piece.
TagOwner = Literal["photo", "main", "other"]
_PLAUSIBLE = 0.05


def predicted_tags(analysis: Analysis | None) -> list[PhotoTag]:
    if analysis is None or not analysis.tagged:
        return []
    category = [PhotoTag(tag.name, "category", "model") for tag in analysis.categories[:1]]
    return category + [PhotoTag(tag.name, "attribute", "model") for tag in analysis.tags]


def piece_tags(piece: Analysis, photo: list[PhotoTag], removed: list[str], *, main: bool) -> list[PhotoTag]:
    """As in the filters: what the user gave is the main garment's, and what they removed is no piece's."""
    given = [tag for tag in photo if tag.kind == "tag" or (main and tag.source != "model")]
    named = any(tag.kind == "category" for tag in given)
    settled = {*removed, *(tag.name for tag in given)}
    return given + [
        tag
        for tag in predicted_tags(piece)
        if tag.name not in settled and not (named and tag.kind == "category")
    ]


def ranked_tags(tags: list[PhotoTag], analysis: Analysis | None) -> list[tuple[PhotoTag, float | None]]:
    """The user's own come first. A prediction has its score."""
    scores = {tag.name: tag.score for tag in analysis.attributes} if analysis else {}
    scores |= {tag.name: tag.score for tag in analysis.categories} if analysis else {}
    ranked = sorted(
        tags, key=lambda t: (t.source == "model", t.kind != "category", -t.photos, -scores.get(t.name, 1))
    )
    return [(tag, scores.get(tag.name) if tag.source == "model" else None) for tag in ranked]


def runners_up(tags: list[PhotoTag], analysis: Analysis | None) -> str:
    """Other likely categories, unless the user has settled it."""
    if not (analysis and any(tag.kind == "category" and tag.source == "model" for tag in tags)):
        return ""
    likely = [tag for tag in analysis.categories[1:3] if tag.score >= _PLAUSIBLE]
    forms = ("", _("Could also be {0}"), _("Could also be {0} or {1}"))
    return forms[len(likely)].format(*(f"{label_text(tag.name)} {percent(tag.score)}" for tag in likely))


def tags_title(photos: int) -> str:
    return plural("Tags of {count} photo", "Tags of {count} photos", photos)
