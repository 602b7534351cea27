"""Why a category or an attribute is suspect."""

from collections.abc import Callable
from functools import partial

from fashion_browser.curation.audit.findings import CATEGORY_TARGET, Finding
from fashion_browser.curation.audit.photo_check import same_garment
from fashion_browser.curation.audit.reasons.entry import Entry, because, labelled
from fashion_browser.curation.edits.annotation import CATEGORY, tag_key
from fashion_browser.datasets.dataset import UNKNOWN
from fashion_browser.translation import _
from fashion_browser.wording import label_text, percent, plural


def choice(entry: Entry) -> Finding:
    audit, row, target, suggested = entry[:4]
    guessed, make = audit.guesses[target], _with_choice(entry)
    around = guessed.given[audit.neighbours_of(row)]
    around = around[around != UNKNOWN]
    best, votes = label_text(audit.values(target)[suggested]), int((around == suggested).sum())
    if guessed.given[row] == suggested:
        return make(reason=_fits(_given(entry)), remedy="", change=None)
    if votes == len(around) > 1:
        evidence = _("all {total} of its neighbours are {name}").format(total=votes, name=best)
    elif 2 * votes > len(around) > 1:
        evidence = _("{votes} of its {total} neighbours are {name}").format(
            votes=votes, total=len(around), name=best
        )
    else:
        chance = percent(min(guessed.chances[row, 0], 0.99))
        evidence = _("it looks like {name} ({chance})").format(name=best, chance=chance)
    return make(reason=because(_given(entry), evidence))


def choice_conflict(entry: Entry) -> Finding:
    audit, row, target, suggested = entry[:4]
    other = next(other for other in audit.copies_of(row) if audit.guesses[target].given[other] == suggested)
    if same_garment(audit.dataset, audit.table.sizes, row, other):
        evidence = _("a copy of this photo is labelled {name}")
    else:
        evidence = _("a copy of this photo is labelled {name}, with its box elsewhere")
    theirs = label_text(audit.values(target)[suggested])
    return _with_choice(entry)(reason=because(_given(entry), evidence.format(name=theirs)))


def tag(entry: Entry, *, conflict: bool = False) -> Finding:
    audit, row, column, holds, make = entry
    dataset = audit.dataset
    name, group = dataset.schema.attributes[column], dataset.schema.attribute_groups[column]
    shown, present = label_text(name), bool(dataset.attributes[row, column] == 1)
    given = (_("tagged {name}") if present else _("not tagged {name}")).format(name=shown)
    make = partial(make, name=group, given=name if present else None, suggested=name if holds else None)
    if holds == present:
        return make(reason=_fits(given))
    around = dataset.attributes[audit.neighbours_of(row), column]
    votes, total = int((around == 1).sum()), len(around)
    if conflict:
        evidence = _("a copy of this photo has that tag")
    elif total < 2 or (2 * votes > total) != holds:
        like, unlike = (
            _("it looks like the photos with that tag"),
            _("it looks unlike the photos with that tag"),
        )
        evidence = like if holds else unlike
    elif votes:
        evidence = plural(
            "{count} of its {total} neighbours is tagged so",
            "{count} of its {total} neighbours are tagged so",
            votes,
            total=total,
        )
    else:
        evidence = _("none of its {total} neighbours is tagged so").format(total=total)
    remedy = (_("Add {name}") if holds else _("Remove {name}")).format(name=shown)
    return make(reason=because(given, evidence), remedy=remedy, change={tag_key(group, name): bool(holds)})


def tag_swap(entry: Entry) -> Finding:
    schema = entry.audit.dataset.schema
    group, old, new = schema.attribute_groups[entry.target], *(schema.attributes[at] for at in entry[2:4])
    evidence = _("it looks more like {name}").format(name=label_text(new))
    return entry.make(
        name=group,
        given=old,
        suggested=new,
        reason=because(_("tagged {name}").format(name=label_text(old)), evidence),
        remedy=_("Change to {name}").format(name=label_text(new)),
        change={tag_key(group, old): False, tag_key(group, new): True},
    )


def unlabelled(entry: Entry) -> Finding:
    name = entry.audit.model_schema.categories[entry.suggested]
    evidence = _("the model takes it for {name}").format(name=label_text(name))
    return entry.make(
        name=CATEGORY,
        given=None,
        suggested=name,
        reason=because(_("no category is given"), evidence),
        remedy=_("Label as {name}").format(name=label_text(name)),
        change={CATEGORY: name},
    )


def _with_choice(entry: Entry) -> Callable[..., Finding]:
    audit, row, target, suggested, make = entry
    given, values = audit.guesses[target].given[row], audit.values(target)
    remedy = _("Label as {name}") if given == UNKNOWN else _("Change to {name}")
    return partial(
        make,
        name=_group(entry) or CATEGORY,
        given=None if given == UNKNOWN else values[given],
        suggested=values[suggested],
        remedy=remedy.format(name=label_text(values[suggested])),
        change={audit.key(target): values[suggested]},
    )


def _group(entry: Entry) -> str:
    return "" if entry.target == CATEGORY_TARGET else entry.audit.dataset.schema.groups[entry.target].name


def _given(entry: Entry) -> str:
    given, group = entry.audit.guesses[entry.target].given[entry.row], label_text(_group(entry))
    if given == UNKNOWN:
        return _("no {group} is given").format(group=group) if _group(entry) else _("no category is given")
    name = entry.audit.values(entry.target)[given]
    if _group(entry):
        return _("{group} labelled {name}").format(group=group, name=label_text(name))
    return labelled(name)


def _fits(given: str) -> str:
    return _("{given}, which fits the photo").format(given=given)
