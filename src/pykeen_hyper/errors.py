"""The error for mistakes that a user can fix, and checks that raise it."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any


class InputError(ValueError):
    """A file, label or setting cannot be used. The message names the cause and, where there is one, the fix."""


def require_among(options: Collection[str], **values: Any) -> None:
    for name, value in values.items():
        if not isinstance(value, str) or value not in options:
            raise InputError(f"{name} must be one of {', '.join(options)}, not {value!r}.")


def require_positive(**values: Any) -> None:
    """Each value is a whole number above zero, or None."""
    for name, value in values.items():
        if value is not None and not (isinstance(value, Integral) and int(value) > 0):
            raise InputError(f"{name} must be a whole number above 0, not {value!r}.")


def require_rate(**values: Any) -> None:
    for name, value in values.items():
        if not (isinstance(value, Real) and 0 <= float(value) < 1):
            raise InputError(f"{name} must be at least 0 and below 1, not {value!r}.")
