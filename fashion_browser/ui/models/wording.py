"""What the window says about models."""

from collections.abc import Sequence

from fashion_browser.garments import display_name
from fashion_browser.inference.card import ModelCard
from fashion_browser.inference.store import StoredModel
from fashion_browser.library.records import Estimate
from fashion_browser.progress import describe_duration, describe_size
from fashion_browser.ui.widgets import counted

BACKBONE_TERMS = (
    "Search by words rests on the Apache-2.0 backbone alone, and finding duplicates on no model. "
    "Tags, landmarks, garment colours and search by photo or part come under the model's terms."
)
_LISTED = 8


def terms_of(card: ModelCard) -> str:
    return " ".join(card.terms) or "Its card names no limits on its use."


def origin_of(model: StoredModel) -> str:
    if model.shipped:
        return "Comes with the program"
    return f"Added {model.added:%Y-%m-%d, %H:%M}" if model.listed else "Named for this start only"


def description_of(card: ModelCard) -> str:
    training = card.training
    sentences = [card.description, f"{_labels_of(card)}, on the backbone {card.backbone.name}."]
    if training.photos:
        sentences.append(
            f"Trained on {counted(training.photos, 'photo')}; shaped by {', '.join(training.data)}."
        )
    return " ".join(filter(None, sentences))


def _labels_of(card: ModelCard) -> str:
    counts = (
        (len(card.labels.categories), "category", "categories"),
        (len(card.labels.attributes), "attribute", "attributes"),
    )
    return ", ".join(counted(*count) for count in counts if count[0]) or "Landmarks only"


def consequences(cost: Estimate) -> list[str]:
    """What switching to a model does to the library."""
    time = describe_duration(cost.seconds)
    if cost.to_analyse:
        update = (
            f"{counted(cost.to_analyse, 'photo')} will be analysed again in the background, which takes "
            f"{time} and {describe_size(cost.disk_bytes)} of disk. The library stays searchable meanwhile."
        )
    elif cost.to_retag:
        update = (
            f"{counted(cost.to_retag, 'photo')} will be retagged in {time}, "
            "from stored vectors and without opening a photo."
        )
    else:
        update = "Nothing in the library needs updating."
    sentences = [update]
    if cost.lost_tags:
        sentences.append(f"These predicted tags will go: {listed(cost.lost_tags)}.")
    if cost.lost_searches:
        sentences.append(f"You will no longer be able to search by {listed(cost.lost_searches)}.")
    if cost.disk_bytes > cost.free_bytes:
        sentences.append(f"Only {describe_size(cost.free_bytes)} of disk is free, so make room first.")
    if not (cost.lost_tags or cost.lost_searches):
        sentences.append("No tags or searches will be lost.")
    return [*sentences, "Your own tags stay as they are, and you can switch back at any time."]


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
    return ", ".join(map(display_name, names[:_LISTED])) + more
