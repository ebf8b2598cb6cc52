"""Rows of text as arrays, so that whole columns can be judged and each distinct label is handled once."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, islice
from typing import Self

import numpy as np

from .text import Row


def numbering(*first: str) -> dict[str, int]:
    """Gives each new label the next number."""
    return defaultdict(count(len(first)).__next__, zip(first, count()))


def spread(starts: np.ndarray, counts: np.ndarray, step: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """For ``counts[i]`` positions from each ``starts[i]`` on: their i, and the positions."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, step * np.arange(len(owners)) + (starts - step * (counts.cumsum() - counts))[owners]


@dataclass(frozen=True, eq=False)
class Rows:
    """Row i has the labels numbered ``codes[starts[i] : starts[i] + widths[i]]``. Code 0 is the empty cell."""

    labels: list[str]
    codes: np.ndarray
    starts: np.ndarray
    widths: np.ndarray
    lines: np.ndarray

    @classmethod
    def of(cls, rows: Iterable[Row]) -> Self:
        index, rows = numbering(""), iter(rows)
        parts = [[np.zeros(0, np.int64)] for _ in range(3)]
        while True:
            cells, widths, lines = [], [], []  # type: list[str], list[int], list[int]
            for line, row in islice(rows, 4096):
                cells += row
                widths.append(len(row))
                lines.append(line)
            if not lines:
                break
            for part, values in zip(parts, (map(index.__getitem__, cells), widths, lines), strict=True):
                part.append(np.fromiter(values, np.int64))
        return cls.counted(list(index), *map(np.concatenate, parts))

    @classmethod
    def counted(cls, labels: list[str], codes: np.ndarray, widths: np.ndarray, lines: np.ndarray) -> Self:
        return cls(labels, codes, widths.cumsum() - widths, widths, lines)

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        return replace(self, starts=self.starts[rows], widths=self.widths[rows], lines=self.lines[rows])

    def __iter__(self) -> Iterator[Row]:
        return ((int(self.lines[row]), self.cells(row)) for row in range(len(self)))

    def cells(self, row: int) -> list[str]:
        return [self.labels[code] for code in self.codes[self.starts[row] :][: self.widths[row]].tolist()]

    @cached_property
    def width(self) -> int:
        return int(self.widths.max(initial=0))

    def column(self, place: int) -> np.ndarray:
        if place not in self._columns:
            codes = self.codes[min(place, len(self.codes) - 1) :].take(self.starts, mode="clip")
            codes[self.widths <= place] = 0
            self._columns[place] = codes
        return self._columns[place]

    @cached_property
    def _columns(self) -> dict[int, np.ndarray]:
        return {}

    def stripped(self) -> Self:
        """Without the spaces around each label."""
        if (labels := list(map(str.strip, self.labels))) == self.labels:
            return self
        index = numbering("")
        codes = np.fromiter(map(index.__getitem__, labels), np.int64)[self.codes]
        return replace(self, labels=list(index), codes=codes)

    def trimmed(self) -> Self:
        """Without the empty cells at the end of each row, and the rows that hold nothing."""
        if self.codes.all() and self.widths.all():
            return self
        widths, last = self.widths.copy(), self.starts + self.widths - 1
        rows = np.flatnonzero(widths)
        while len(rows := rows[self.codes[last[rows]] == 0]):
            widths[rows] -= 1
            last[rows] -= 1
            rows = rows[widths[rows] > 0]
        trimmed = replace(self, widths=widths)
        return trimmed if widths.all() else trimmed[widths > 0]
