"""What a table's column holds, judged by its name and its values."""

import re
from collections.abc import Callable
from functools import cached_property
from statistics import fmean

import numpy as np

from . import values
from .layout import Role
from .names import plain, words
from .rows import Rows
from .statements import count_distinct, hash_rows

#: With fewer rows, it is no surprise that a column's values all differ.
ENOUGH = 20
_SAMPLE = 1000
_ROW_ID = re.compile(
    r"(edge|row|line|statement|stmt|fact|triple|record|rel|relationship|link|assertion|element)?"
    r"(id|uuid|guid|uid|index|idx|pk|key|no|nr|num|number)|row|line|identity|level0|unnamed0|"
)
_CODE = re.compile(
    r"ids?|.*codes?|zip|postal|plz|version|ver|release|no|nr|pmids?|pubmed|sku|isbn|ean|phone|tel|icd|section|chapter|"
    r"clause|article|ref|reference|account|room|model|class|category|type|grade|level|rank|taxon|key|route|flight"
)
_AMOUNT = re.compile(
    r"(amount|price|cost|fee|salary|wage|revenue|income|budget|profit|total|sum|count|quantity|qty|weight|score|size|"
    r"volume|distance|length|height|duration|population|value|unit|share|sale|capacity|vote|usd|eur|gbp|km|kg)s?"
)
_TIME = re.compile(r"date|time|timestamp|datetime|ts|day|since|until|start|end|created|updated|at|on|when")
_TEXT = re.compile(r"(comment|note|description|desc|sentence|text|abstract|remark|summary|snippet|excerpt|quote)s?")


class Column:
    def __init__(self, name: str, rows: Rows, place: int, *, is_namesake: bool = False) -> None:
        self.name, self.rows, self.place, self.is_namesake = name, rows, place, is_namesake

    @property
    def codes(self) -> np.ndarray:
        return self.rows.column(self.place)

    @cached_property
    def distinct(self) -> np.ndarray:
        return np.flatnonzero(np.bincount(self.codes)[1:]) + 1

    @cached_property
    def filled(self) -> int:
        return int(np.count_nonzero(self.codes))

    @property
    def is_full(self) -> bool:
        return self.filled >= 0.9 * len(self.rows)

    @cached_property
    def sample(self) -> list[str]:
        """Distinct values, from all over the column."""
        return [self.rows.labels[code] for code in self.distinct[:: len(self.distinct) // _SAMPLE + 1]]

    def named(self, pattern: re.Pattern[str]) -> bool:
        return any(map(pattern.fullmatch, words(self.name)))

    def holds(self, parse: Callable[[str], object]) -> bool:
        """Whether its values parse, but for a few words such as "unknown" and the odd slip."""
        others = [value for value in self.sample if not parse(value) and not values.is_missing(value)]
        present = sum(not values.is_missing(value) for value in self.sample)
        blanks = sum(not re.search(r"\d", value) for value in others)
        allowed = min(blanks, 3) + present // 20
        return len(others) <= min(allowed, present / 2) and present > 0

    @cached_property
    def has_dates(self) -> bool:
        parsers = [values.as_date, *[values.as_timestamp] * self.named(_TIME)]
        parsers += [values.as_day_number] * ("date" in words(self.name))
        return any(parse(value) for parse in parsers for value in self.sample) and self.holds(values.as_time)

    @property
    def has_times(self) -> bool:
        """Dates or years."""
        return self.has_dates or self.holds(values.as_year)

    @property
    def has_integers(self) -> bool:
        return self.holds(re.compile(r"-?\d+").fullmatch)

    @cached_property
    def amounts(self) -> Role | None:
        """Whole numbers may be codes, so they count as amounts only by their name or their spread."""
        point = next((point for point in ".," if self.holds(lambda text: values.as_amount(text, point))), None)  # noqa: B023
        if not point or self.named(_CODE) or any(re.match(r"0\d", value) for value in self.sample):
            return None
        role = Role.AMOUNT if point == "." else Role.COMMA_AMOUNT
        numbers = [values.whole(value) for value in self.sample if values.as_amount(value, point)]
        if any(re.search(r"[.,%$€£¥₹]|\d[eE]-", number) for number in numbers):
            return role
        digits = [re.sub(r"\D", "", number) for number in numbers]
        if self.named(_AMOUNT):
            return role if any(len(number) > 3 or int(number) > 100 for number in digits) else None
        spread = len(set(map(len, digits))) > 1 and max(map(len, digits)) > 2 and not self.is_serial
        return role if spread and len(self.distinct) >= max(ENOUGH, self.filled / 2) and not self.has_times else None

    @cached_property
    def is_serial(self) -> bool:
        """Whether its values count up, with few gaps, as 1, 2, 3 or E01, E02 do."""
        parts = [re.fullmatch(r"(\D*)(\d{1,18})", value) for value in self.sample]
        if not parts or not all(parts) or len({part[1] for part in parts if part}) > 1:
            return False
        numbers = [int(part[2]) for part in parts if part]
        return max(numbers) - min(numbers) < 2 * len(self.distinct)

    @property
    def is_named_row_id(self) -> bool:
        return bool(_ROW_ID.fullmatch(plain(self.name))) and len(self.distinct) > self.filled / 3

    @cached_property
    def has_text(self) -> bool:
        """Nested records, or sentences that hardly repeat. Long names have capitals throughout."""
        if all(value.startswith('{"') for value in self.sample):
            return True
        if len(self.distinct) <= self.filled / 2:
            return False
        split = [value.split() for value in self.sample]
        length = fmean(map(len, split))
        if self.named(_TEXT):
            return length >= 3 or fmean(map(len, self.sample)) >= 20 or (length > 1.5 and self.filled >= ENOUGH)
        lower = fmean(word[0].islower() for value in split for word in value or ["-"])
        return length >= (5 if self.filled >= ENOUGH else 7) and lower > 0.6

    @property
    def may_hold_entities(self) -> bool:
        measured = self.has_times or (self.named(_AMOUNT) and self.holds(values.as_amount)) or self.has_fractions
        return self.is_full and not (measured or self.is_named_row_id or self.has_text)

    @property
    def has_fractions(self) -> bool:
        return self.holds(values.as_amount) and any("." in value for value in self.sample)

    def identifies_rows(self, triple: list["Column"]) -> bool:
        """Whether it has a value of its own for each statement, and those values are no entities of the graph."""
        if not self.is_full:
            return False
        statements = count_distinct(hash_rows(self.codes, *(column.codes for column in triple)))
        if len(self.distinct) < 0.95 * statements:
            return False
        if self.is_named_row_id:
            return True
        ends = np.r_[triple[0].distinct, triple[-1].distinct]
        if np.isin(self.distinct, ends).mean() > 0.5 and not self.sample[0].isdigit():
            return False
        hashes = all(re.search(r"[\da-f]{8}-?[\da-f]{4}-?[\da-f]{4}", value) for value in self.sample)
        leads = self.place < min(column.place for column in triple) and statements >= 3
        return statements >= ENOUGH or hashes or (leads and (self.is_serial or words(self.name)[-1:] == ["id"]))

    def role(self, triple: list["Column"]) -> Role:
        """Its role beside the columns of the triple."""
        if self.is_named_row_id and self.identifies_rows(triple):
            return Role.ROW_ID
        if (
            (role := self.kind()) != Role.LABEL
            or self.has_times
            or (self.named(_AMOUNT) and self.holds(values.as_amount))
        ):
            return role
        return Role.TEXT if self.has_text else Role.ROW_ID if self.identifies_rows(triple) else role

    def kind(self) -> Role:
        """Its role as a qualifier."""
        if self.has_dates:
            return Role.DATE
        floats = self.holds(lambda text: values.whole(text) != text) and not self.named(_CODE)
        return self.amounts or (Role.WHOLE if floats else Role.LABEL)
