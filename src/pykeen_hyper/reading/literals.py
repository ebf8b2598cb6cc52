"""Dates, numbers and strings where an entity would stand."""

import re
from decimal import Decimal, InvalidOperation

POLICIES = ("bin", "keep", "drop")
_YEAR = re.compile(r"\+?(-?)0*(\d+)")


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


def resolve(row: list[str], policy: str, tally: dict[str, int]) -> list[str] | None:
    """A row of labels with the policy applied to its literals, or None if its tail is dropped."""
    out = row[:2]
    for place in range(2, len(row), 2):
        value: str | None = row[place]
        if isinstance(value, Text):
            value = str(value) if policy == "keep" else value.binned() if policy == "bin" else None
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
