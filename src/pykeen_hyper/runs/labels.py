"""From a user's files and labels to a run's labels and ids."""

import json
import logging
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from functools import cache, cached_property
from itertools import islice
from typing import Any, NamedTuple

import torch
from pykeen.triples import CoreTriplesFactory
from torch import Tensor

from ..bridge.factory import StatementFactory
from ..errors import InputError
from ..graph.statements import Statements, offsets_of
from ..reading import values
from ..reading.layout import Layout, stored_layout
from ..reading.numbering import normal
from ..reading.objects import cell
from ..reading.roles import Earlier
from ..reading.sources import Source, name_of, read, summarise

logger = logging.getLogger(__name__)

#: Looking for close matches reads the whole vocabulary, so only a file's first unknown labels get them.
_SUGGESTED = 3


def unknown_label(label: str, known: Mapping[str, int], kind: str, *, suggest: bool = True) -> str:
    message, folded = f"Unknown {kind} {label!r}.", str(label).casefold()
    if not suggest:
        return message
    containing = sorted(islice((name for name in known if folded and folded in name.casefold()), 100), key=len)[:2]
    matches = list(dict.fromkeys([*get_close_matches(str(label), known, n=3), *containing]))
    return f"{message} Close matches: {', '.join(map(repr, matches))}." if matches else message


def id_of(label: str, known: Mapping[str, int], kind: str) -> int:
    if (found := _Spellings(known).label(label)) not in known:
        raise InputError(unknown_label(label, known, kind))
    return known[found]


def _drops_qualifiers(settings: Mapping[str, Any]) -> bool:
    return (settings.get("dataset_kwargs") or {}).get("qualifiers") is False


def like_training(given: CoreTriplesFactory, settings: Mapping[str, Any]) -> StatementFactory:
    """A factory's statements, as a run with these settings takes them."""
    factory = StatementFactory.of(given)
    return factory.without_qualifiers() if _drops_qualifiers(settings) else factory


def rows_of(
    source: Source, settings: Mapping[str, Any], options: Mapping[str, Any], factory: StatementFactory | None = None
) -> list[list[str]]:
    """A source's rows, ``[head, relation, tail, key, value, ...]``, read as a run with these settings read its own.

    Labels may be new. With the run's ``factory``, those that it has in another spelling get that one.
    """
    layout, tally = Layout.from_json(stored_layout(settings)), Counter[str]()
    earlier = Earlier(layout, factory.relation_to_id if factory else (), asking=True)
    found = read(source, tally, earlier, **options)
    if notes := summarise(tally):
        logger.warning("%s: %s", name_of(source), notes)
    rows = (found if layout.verbatim else found._replace(labels=list(map(normal, found.labels)))).rows()
    if _drops_qualifiers(settings):
        rows = (row[:3] for row in rows)
    return list(map(_Labels(factory).row, rows) if factory else rows)


class _Spellings:
    """A run's entities or relations, found also in another normal form and as a printed table shows them."""

    def __init__(self, ids: Mapping[str, int]) -> None:
        self.ids = ids

    @cached_property
    def _by_normal_form(self) -> dict[str, str]:
        return {normal(label): label for label in self.ids if not label.isascii()}

    def label(self, raw: Any) -> str:
        if (text := cell(raw)) in self.ids:
            return text
        unescaped = re.sub(r"\\([btnfr]|u[\da-f]{4})", lambda match: json.loads(f'"{match[0]}"'), text)
        for form in (text, unescaped, re.sub(r"^'(?=[-+=@])", "", unescaped), values.whole(text)):
            if (label := form if form.isascii() else self._by_normal_form.get(normal(form), "")) in self.ids:
                return label
        return text


class _Labels:
    """A user's labels as the run has them. A date or amount gives its bin, if its relation or key has such bins."""

    def __init__(self, factory: StatementFactory) -> None:
        self.factory = factory
        self.entities, self.relations = _Spellings(factory.entity_to_id), _Spellings(factory.relation_to_id)
        self._values_of, self._value = cache(self._find_values), cache(self._find_value)

    def row(self, row: Sequence[Any]) -> list[Any]:
        """None stays, as an open place."""
        spellings = (self.entities, self.relations)
        labels: list[Any] = [raw if raw is None else spellings[place % 2].label(raw) for place, raw in enumerate(row)]
        for place in range(2, len(row), 2):
            text, key = labels[place], labels[place - 1]
            # A tail that is an entity is never binned, but a qualifier's 150 may be an amount and a node's id too.
            if text and key in self.relations.ids and (place > 2 or text not in self.entities.ids):
                labels[place] = self._value(text, key, place == 2)
        return labels

    def _find_values(self, key: str, tails: bool) -> tuple[set[str], list[str]]:
        """The values that a key has, or the tails of a relation, and the bins among them."""
        facts = self.factory.statements
        keys, ids = (facts.triples[:, 1:] if tails else facts.qualifiers).unbind(1)
        labels = {self.factory.entity_id_to_label[i] for i in ids[keys == self.relations.ids[key]].unique().tolist()}
        return labels, [label for label in labels if re.match(r"(year|number) -?\d", label)]

    def _find_value(self, text: str, key: str, tail: bool) -> str:
        readings = (values.as_time(text), values.as_amount(text), values.as_amount(text, ","))
        if not (bins := [label for value in readings if value and (label := value.binned())]):
            return text
        seen, known_bins = self._values_of(key, tail)
        year = values.as_date(text)  # for a column of bare years
        fitting = [label for label in bins if any(known.startswith(label[:4]) for known in known_bins)]
        with_unit = [label for label in known_bins if label.rpartition(" ")[0] in bins and not label[-1].isdigit()]
        found = (text, *bins, year, *(with_unit if len(with_unit) == 1 else ()))
        return next((str(label) for label in found if label in seen), [*fitting, text][0])


class Encoded(NamedTuple):
    """The rows that a run can take, and why it cannot take the others."""

    statements: Statements
    #: Each statement's place among the given rows
    rows: Tensor
    #: In each statement, which entity is asked for: 0 the head, 1 the tail, 2 + i qualifier i's value
    slots: Tensor
    errors: dict[int, str]
    #: By a row's number, which of its qualifiers were left out, since the run has never seen their key or value
    ignored: dict[int, str]


def encode(
    rows: Iterable[Sequence[str | None]], factory: StatementFactory, *, queries: bool, qualifiers: bool
) -> Encoded:
    """Rows are ``[head, relation, tail, key, value, ...]``. In ``queries``, one entity is None."""
    vocabularies = (factory.entity_to_id, factory.relation_to_id)
    triples, pairs, counts, numbers, slots, errors, ignored = [], [], [], [], [], {}, {}
    for number, given in enumerate(map(_Labels(factory).row, rows)):
        row, unseen = _without_unseen(given, factory)
        ids = [0 if label is None else vocabularies[place % 2].get(label, -1) for place, label in enumerate(row)]
        if given.count(None) != queries or None in given[1::2]:
            errors[number] = "Ask for exactly one entity: the head, the tail or a qualifier's value."
        elif len(row) > 3 and not qualifiers:
            errors[number] = "This model cannot read qualifiers. Leave them out, or train HyTransformer."
        elif -1 in ids:
            place, suggest = ids.index(-1), len(errors) < _SUGGESTED
            errors[number] = unknown_label(
                str(row[place]), vocabularies[place % 2], ("entity", "relation")[place % 2], suggest=suggest
            )
        else:
            triples += ids[:3]
            pairs += ids[3:]
            counts.append(len(ids) // 2 - 1)
            numbers.append(number)
            slots.append(row.index(None) // 2 if queries else 0)
            if unseen:
                ignored[number] = ", ".join(unseen)
    main, rest, sizes, places, asked = (
        torch.tensor(part, dtype=torch.long) for part in (triples, pairs, counts, numbers, slots)
    )
    return Encoded(Statements(main.view(-1, 3), offsets_of(sizes), rest.view(-1, 2)), places, asked, errors, ignored)


def _without_unseen(row: list[Any], factory: StatementFactory) -> tuple[list[Any], list[str]]:
    """The row without the qualifiers that the run cannot read, and those as text. The one asked for stays."""
    kept, unseen = row[:3], []
    for key, value in zip(row[3::2], row[4::2], strict=True):
        if value is None or (key in factory.relation_to_id and value in factory.entity_to_id):
            kept += (key, value)
        else:
            unseen.append(f"{key}={value} (unknown {'value' if key in factory.relation_to_id else 'key'})")
    return kept, unseen
