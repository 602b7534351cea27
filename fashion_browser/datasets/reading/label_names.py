"""From the names that rows use to a schema, and to the array of attributes."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from fashion_browser.datasets.answers import Answer, is_one_of_many
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.names import label_key, tidy
from fashion_browser.datasets.reading.row import Row
from fashion_browser.garments import AttributeGroup

# Free tags get a column each until the array has so many cells, but there is always room for DeepFashion's.
_MOST_CELLS = 50_000_000
_FEWEST_COLUMNS = 1000
_NO_VALUES = Answer()


class Names:
    """Label names. Of spellings that differ only in case, spaces or hyphens, the commonest stands for all."""

    def __init__(self, declared: Iterable[str], used: Iterable[str]) -> None:
        declared, counts = list(declared), Counter(used)
        keys = {name: label_key(name) for name in (*declared, *counts)}
        spellings: dict[str, str] = {}
        for name in sorted(keys, key=lambda name: (-counts[name], name)):
            spellings.setdefault(keys[name], tidy(name))
        self.spelling = {name: spellings[key] for name, key in keys.items()}
        self.declared = dict.fromkeys(self.spelling[name] for name in declared)
        self.names = tuple(self.declared | dict.fromkeys(spellings[key] for key in sorted(spellings)))
        self.counts = Counter[str]()
        for name, count in counts.items():
            self.counts[self.spelling[name]] += count


def with_attributes(dataset: Dataset, rows: Sequence[Row], groups: Mapping[str, AttributeGroup]) -> Dataset:
    """`groups` hold the names that are kept even if no row has them."""
    answers = {name: [row.answers.get(name) for row in rows] for name in groups}
    names = {
        name: Names(groups[name].values, chain.from_iterable(chain.from_iterable(filter(None, own))))
        for name, own in answers.items()
    }
    kept = _commonest(names, max(_FEWEST_COLUMNS, _MOST_CELLS // max(len(rows), 1)))
    schema = replace(dataset.schema, groups=tuple(replace(groups[g], values=v) for g, v in kept.items() if v))
    flags, made = np.full((len(rows), len(schema.attributes)), UNKNOWN, np.int8), []
    for group, span in zip(schema.groups, schema.group_columns, strict=True):
        own, spelling = flags[:, span], names[group.name].spelling
        columns = {name: column for column, name in enumerate(group.values)}
        own[np.array([answer is not None for answer in answers[group.name]], bool)] = 0
        for index, answer in enumerate(answers[group.name]):
            if not answer or answer == _NO_VALUES:
                continue
            present, unknown = answer
            for value in unknown:
                if spelling[value] in columns:
                    own[index, columns[spelling[value]]] = UNKNOWN
            for value in present:
                if spelling[value] in columns:
                    own[index, columns[spelling[value]]] = 1
                else:
                    dataset.rare_tags[index] += ((group.name, spelling[value]),)
        made.append(replace(group, exclusive=group.exclusive and is_one_of_many(own)))
    return replace(dataset, schema=replace(schema, groups=tuple(made)), attributes=flags)


def _commonest(names: Mapping[str, Names], most: int) -> dict[str, tuple[str, ...]]:
    """By group, the names that get a column. Every group keeps some."""
    room = most - sum(len(own.declared) for own in names.values())
    kept = {}
    for left, (group, own) in enumerate(sorted(names.items(), key=lambda pair: len(pair[1].names))):
        free = sorted((name for name in own.names if name not in own.declared), key=lambda n: -own.counts[n])
        chosen = set(free[: max(room // (len(names) - left), not own.declared)])
        room -= len(chosen)
        kept[group] = tuple(name for name in own.names if name in chosen or name in own.declared)
    return {group: kept[group] for group in names}
