"""Users' text, made safe to print."""

import json
import re

#: Control characters, line separators, overrides of the writing direction, and halves of surrogate pairs
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text on one line, with JSON's escapes for all that a terminal would obey."""
    return _UNSAFE.sub(lambda match: json.dumps(match[0])[1:-1], text)


def printable_lines(text: str) -> str:
    """The same, keeping line feeds. JSON stays JSON, with the same value."""
    return "\n".join(map(printable, text.split("\n")))
