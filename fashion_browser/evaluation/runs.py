"""The runs that are kept: every model's card has its data's fingerprint, its settings and its scores."""

from collections.abc import Sequence

from fashion_browser.inference.card import ModelCard
from fashion_browser.inference.store import StoredModel
from fashion_browser.translation import _
from fashion_browser.wording import comma_list


def likeliest_pair(
    models: Sequence[StoredModel], dataset_name: str, latest: StoredModel | None
) -> tuple[int, int]:
    """Places in `models`, which are oldest first: the latest run on the dataset, and the run before it."""
    on_it = [
        at for at, model in enumerate(models) if model.card and dataset_name in model.card.training.data[-1:]
    ]
    folders = [model.folder for model in models]
    after = (
        folders.index(latest.folder) if latest and latest.folder in folders else [len(models) - 1, *on_it][-1]
    )
    others = [at for at in range(len(models)) if at != after] or [after]
    return [others[-1], *(at for at in on_it if at != after)][-1], after


def differences(before: ModelCard, after: ModelCard) -> list[str]:
    """In sentences. Nothing for a model that kept no record."""
    old, new = before.training, after.training
    if not (old.fingerprint and new.fingerprint):
        return []
    if old.fingerprint == new.fingerprint:
        data = _("Both had the same photos, labels and split.")
    else:
        data = _("Their photos, labels or splits differed.")
    changes = [
        f"{name.replace('_', '-')} {_shown(old.settings.get(name))} → {_shown(value)}"
        for name, value in new.settings.items()
        if value != old.settings.get(name)
    ]
    if changes:
        return [data, _("Settings that changed: {changes}.").format(changes=comma_list(changes))]
    return [data, _("Their settings were the same.")]


def _shown(setting: object) -> str:
    if isinstance(setting, bool):
        return _("on") if setting else _("off")
    return _("automatic") if setting is None else str(setting)
