"""What the window says about models."""

from fashion_browser.inference.card import ModelCard
from fashion_browser.inference.store import StoredModel
from fashion_browser.jobs.pretrained import backbone_title
from fashion_browser.library.records import Estimate
from fashion_browser.translation import N_, _
from fashion_browser.wording import comma_list, describe_duration, describe_size, label_text, listed, plural

BACKBONE_TERMS = N_(
    "Search by words rests on the Apache-2.0 backbone alone, and finding duplicates on no model. "
    "Tags, landmarks, garment colours and search by photo or part come under the model's terms."
)


def terms_of(card: ModelCard) -> str:
    return " ".join(map(_, card.terms)) or _("Its card names no limits on its use.")


def origin_of(model: StoredModel) -> str:
    if model.shipped:
        return _("Comes with the program")
    if model.listed:
        return _("Added {time}").format(time=f"{model.added:%Y-%m-%d, %H:%M}")
    return _("Named for this start only")


def description_of(card: ModelCard) -> str:
    training, backbone = card.training, backbone_title(card.backbone.name)
    sentences = [
        card.description and _(card.description),
        _("{labels}, on the backbone {backbone}.").format(labels=_labels_of(card), backbone=backbone),
    ]
    if training.photos:
        sentences.append(
            plural(
                "Trained on {count} photo; shaped by {data}.",
                "Trained on {count} photos; shaped by {data}.",
                training.photos,
                data=comma_list(training.data),
            )
        )
    if (share := card.scores.get("category_top1")) is not None:
        sentences.append(
            _("On its validation photos, {share:.0%} of the categories were right.").format(share=share)
        )
    return " ".join(filter(None, sentences))


def _labels_of(card: ModelCard) -> str:
    categories, attributes = len(card.labels.categories), len(card.labels.attributes)
    counts = [plural("{count} category", "{count} categories", categories)] * bool(categories)
    counts += [plural("{count} attribute", "{count} attributes", attributes)] * bool(attributes)
    return comma_list(counts) or _("Landmarks only")


def consequences(cost: Estimate) -> list[str]:
    """What switching to a model does to the library."""
    time = describe_duration(cost.seconds)
    if cost.to_analyse:
        update = plural(
            "{count} photo will be analysed again in the background, which takes {time} and {size} of disk. "
            "The library stays searchable meanwhile.",
            "{count} photos will be analysed again in the background, which takes {time} and {size} of disk. "
            "The library stays searchable meanwhile.",
            cost.to_analyse,
            time=time,
            size=describe_size(cost.disk_bytes),
        )
    elif cost.to_retag:
        update = plural(
            "{count} photo will be retagged in {time}, from stored vectors and without opening a photo.",
            "{count} photos will be retagged in {time}, from stored vectors and without opening a photo.",
            cost.to_retag,
            time=time,
        )
    else:
        update = _("Nothing in the library needs updating.")
    losses = {
        _("These predicted tags will go: {names}."): cost.lost_tags,
        _("You will no longer be able to search by {names}."): cost.lost_searches,
    }
    lost = [text.format(names=listed([*map(label_text, names)])) for text, names in losses.items() if names]
    sentences = [update, *(lost or [_("No tags or searches will be lost.")])]
    if cost.disk_bytes > cost.free_bytes:
        sentences.append(
            _("Only {size} of disk is free, so make room first.").format(size=describe_size(cost.free_bytes))
        )
    return [*sentences, _("Your own tags stay as they are, and you can switch back at any time.")]
