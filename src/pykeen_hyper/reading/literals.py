"""Dates, numbers and strings where an entity would stand."""

import re
from decimal import Decimal, InvalidOperation

POLICIES = ("bin", "keep", "drop")
_YEAR = re.compile(r"\+?(-?)0*(\d[\d#]*)")


class Text(str):
    """A literal that is neither a date nor a number. As a ``str`` it is the label that keeps it whole."""

    __slots__ = ()

    def binned(self) -> str | None:
        """The label of the literal's bin. Free text has none: it hardly repeats, so nothing can be learned of it."""
        return None


class Category(Text):
    """A literal with few possible values, such as a boolean."""

    __slots__ = ()

    def binned(self) -> str:
        return str(self)


class Date(Text):
    __slots__ = ()

    def binned(self) -> str | None:
        match = _YEAR.match(self)
        return match and f"year {match[1]}{match[2]}"


class Number(Text):
    """An amount, and perhaps a unit after a space."""

    __slots__ = ()

    def binned(self) -> str | None:
        """Whole numbers up to 100 stay, being mostly ranks and counts. Others are binned by first digit and size."""
        amount, _, unit = self.partition(" ")
        try:
            value = Decimal(amount)
        except InvalidOperation:
            return None
        if not value.is_finite() or abs(value.adjusted()) > 300:
            return None
        if abs(value) <= 100 and value == int(value):
            return f"number {int(value)} {unit}".rstrip()
        size = Decimal(1).scaleb(value.adjusted())
        start = (value / size).to_integral_value("ROUND_FLOOR") * size
        return f"number {float(start):g} to {float(start + size):g} {unit}".rstrip()


def wikibase_time(time: str, precision: int) -> Text:
    """Below a year's precision, any date in a decade or century stands for it, so it is named by its first year."""
    match = _YEAR.match(time)
    if precision >= 9 or not match:
        return Date(time)
    # Decades start with a year that ends in 0, but centuries and millennia with one that ends in 1.
    size, start = 10 ** (9 - precision), precision in (6, 7)
    return Category(
        f"{match[1] or '+'}{max(int(match[2]) - start, 0) // size * size + start:04}-00-00T00:00:00Z/{precision}"
    )


def label_of(value: Text, policy: str) -> str | None:
    return str(value) if policy == "keep" else value.binned() if policy == "bin" else None


def resolve(row: list[str], policy: str, tally: dict[str, int]) -> list[str] | None:
    """A row of labels with the policy applied to its literals, or None if its tail is dropped."""
    out = row[:2]
    for place in range(2, len(row), 2):
        value: str | None = row[place]
        if isinstance(value, Text):
            value = label_of(value, policy)
            if value is None:
                tally[
                    "statements dropped for a literal tail" if place == 2 else "qualifiers dropped for a literal value"
                ] += 1
            else:
                tally["literals kept as entities" if policy == "keep" else "dates and numbers binned"] += 1
        if value is not None:
            out += (value,) if place == 2 else (row[place - 1], value)
        elif place == 2:
            return None
    return out
