"""How a source was read. A run stores this, and reads later files of the same layout in the same way."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from enum import StrEnum
from typing import Any, Self

from . import values
from .literals import Text, label_of


class Role(StrEnum):
    HEAD = "head"
    RELATION = "relation"
    TAIL = "tail"
    # A qualifier with the column's name as its key
    LABEL = "label"
    WHOLE = "whole number"
    DATE = "date"
    AMOUNT = "amount"
    COMMA_AMOUNT = "amount with a decimal comma"
    # Qualifiers that are spelled out: in two neighbouring columns, or as a list in one
    KEY = "key"
    VALUE = "value"
    PAIRS = "pairs"
    # Left out
    ROW_ID = "row id"
    TEXT = "free text"
    DESCRIPTION = "describes a main column"
    DROPPED = "dropped"


TRIPLE = (Role.HEAD, Role.RELATION, Role.TAIL)
BINNED = (Role.DATE, Role.AMOUNT, Role.COMMA_AMOUNT)
NAMED = (Role.LABEL, Role.WHOLE, *BINNED)
LEFT_OUT = (Role.ROW_ID, Role.TEXT, Role.DESCRIPTION, Role.DROPPED)


@dataclass(frozen=True)
class Options:
    """What a user can say about a source. `StatementFactory.from_path` describes each."""

    format: str | None = None
    encoding: str | None = None
    literals: str = "bin"
    delimiter: str | None = None
    sheet: str | None = None
    header: bool | None = None
    columns: Sequence[str] | None = None
    relation: str | None = None
    keep_columns: Sequence[str] | None = None
    drop_columns: Sequence[str] | None = None


@dataclass
class Layout:
    format: str = "table"
    encoding: str | None = None
    literals: str = "bin"
    delimiter: str | None = None
    sheet: str | None = None
    header: bool = False
    #: Each column's name and role. Formats that are no tables have none.
    names: list[str] = field(default_factory=list)
    roles: list[Role] = field(default_factory=list)
    #: Whether the fields after the columns are key, value, key, value, ...
    ragged: bool = False
    #: The relation of every row, where no column holds it
    relation: str | None = None
    #: What goes before the labels of "head" and "tail"
    prefixes: dict[str, str] = field(default_factory=dict)
    #: Whether each cell is a label as it is written, as in the runs that were stored without a layout
    verbatim: bool = False

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"roles": list(map(str, self.roles))}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        known: dict[str, Any] = {field.name: stored[field.name] for field in fields(cls) if field.name in stored}
        known["roles"] = list(map(Role, stored.get("roles", ())))
        return cls(**known)

    def named(self, *roles: Role) -> list[str]:
        return [name for role in roles for name, its in zip(self.names, self.roles, strict=True) if its == role]

    def describe(self) -> str:
        if not self.names:
            return f"read as {self.format}"
        columns = list(zip(self.names, self.roles, strict=True))
        parts = [f"{role} = {(self.named(role) or [f'always {self.relation!r}'])[0]}" for role in TRIPLE]
        binned = {"bin": "binned", "keep": "kept", "drop": "dropped"}[self.literals]
        qualifiers = [
            name + f" ({role.split()[0]}s, {binned})" * (role in BINNED)
            for name, role in columns
            if role not in (*TRIPLE, *LEFT_OUT)
        ] + ["further fields as key, value"] * self.ragged
        left_out = [f"{name or 'unnamed'} ({role})" for name, role in columns if role in LEFT_OUT]
        lists = (", ".join(items) or "none" for items in (parts, qualifiers, left_out))
        return "{}; qualifiers: {}; left out: {}".format(*lists)


def stored_layout(settings: Mapping[str, Any]) -> dict[str, Any]:
    """How a run reads later files, as the option ``like`` takes it."""
    literals = (settings.get("dataset_kwargs") or {}).get("literals", "bin")
    return settings.get("reading") or {"literals": literals, "verbatim": "reading" not in settings}


def typed(text: str, role: Role) -> Text | None:
    """The date or amount in a cell of a column with this role."""
    if role == Role.DATE:
        return values.as_time(text)
    points = {Role.AMOUNT: ".,", Role.COMMA_AMOUNT: ",."}.get(role, "")
    return next(filter(None, (values.as_amount(text, point) for point in points)), None)


def value_label(text: str, role: Role, literals: str) -> str | None:
    """The label for a cell of a qualifier's column, or None if the qualifier is dropped."""
    if role in BINNED and literals != "keep" and values.is_missing(text):
        return None
    if literals != "keep" and (value := typed(text, role)):
        return label_of(value, literals)
    return values.whole(text) if role == Role.WHOLE else text
