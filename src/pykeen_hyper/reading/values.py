"""Dates and amounts, as people write them in tables."""

import re
import unicodedata
from datetime import UTC, date, datetime, timedelta

from .literals import Date, Number

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY, _CLOCK = r"(?:[0-2]?\d|3[01])", r"(?:(?:,? +|T)\d\d?:\d\d.*)?"
#: Only the year is read, so the order of day and month does not matter. Temporal benchmarks write # for unknown digits.
_DATE = re.compile(
    rf"(?:([+-]?\d{{4}})(?:-(?:0\d|1[0-2])|([-/.])(?:0?\d|1[0-2])\2{_DAY}Z?)"
    rf"|(-?[\d#]{{1,4}})-(?:##|\d\d)-##"
    rf"|(?:{_DAY}([-/.]) ?{_DAY}\4 ?|(?:0?[1-9]|1[0-2])/)([12]\d{{3}})"
    rf"|(?:[a-z]{{3,9}}, )?(?:{_DAY}(?:st|nd|rd|th|\.)?[ -]?)?{_MONTH}[ -]?(?:{_DAY}(?:st|nd|rd|th)?,? )?(\d{{4}})"
    rf"){_CLOCK}",
    re.IGNORECASE,
)
#: As spreadsheets write 3/14/21, 14.03.21 and 14-Mar-21
_SHORT_DATE = re.compile(rf"(?:{_DAY}/{_DAY}/|[0-3]\d\.[01]\d\.|{_DAY}-{_MONTH}-)(\d\d){_CLOCK}", re.IGNORECASE)
_MISSING = re.compile(r"n/?a|nan|nat|null|none|<na>|\\n|-+|#[a-z/0]+[!?]?", re.IGNORECASE)
_YEAR = re.compile(r"(1\d|20)\d\d")
_COMPACT = re.compile(r"((?:19|20)\d\d)(?:0[1-9]|1[0-2])[0-3]\d(?:T?\d{6}Z?)?")
_CURRENCY = "[$€£¥₹]"
_AMOUNTS = {
    point: re.compile(
        rf"(?P<sign>[-+\u2212(]?)(?P<before>{_CURRENCY}|[A-Z]{{3}} )? ?(?P<minus>-?)"
        rf"(?P<digits>(?:[1-9]\d{{0,2}}(?:[{group} '\u2019]\d{{3}})+|0|[1-9]\d*|(?=[{point}]))(?:[{point}]\d+)?)"
        rf"(?P<power>[eE][-+]?\d{{1,3}})?(?P<after>\s?(?:{_CURRENCY}|%|[mk]?g|[mck]m|ml)| [^\W\d]{{1,4}})?\)?"
    )
    for point, group in (".,", ",.")
}


def is_missing(text: str) -> bool:
    """What programs write for a date or an amount that they lack."""
    return bool(_MISSING.fullmatch(text))


def as_date(text: str) -> Date | None:
    text = unicodedata.normalize("NFKC", text)
    if match := _SHORT_DATE.fullmatch(text):
        return Date(f"{20 if match[1] < '30' else 19}{match[1]}")  # Excel's rule
    match = _DATE.fullmatch(text)
    return match and Date(match[1] or match[3] or match[5] or match[6])


def as_year(text: str) -> Date | None:
    return Date(text) if _YEAR.fullmatch(text := whole(text)) else None


def as_timestamp(text: str) -> Date | None:
    """20210110, or the seconds or milliseconds since 1970. Only a column's name tells these from other numbers."""
    if match := _COMPACT.fullmatch(text := whole(text)):
        return Date(match[1])
    if match := re.fullmatch(r"(\d{9,10})(?:\d{3}|\.\d+)?", text):
        return Date(datetime.fromtimestamp(int(match[1]), UTC).year)
    return None


def as_day_number(text: str) -> Date | None:
    """A spreadsheet's date that lost its format, from 1927 on."""
    match = re.fullmatch(r"([1-6]\d{4})(?:\.\d+)?", text)
    return match and Date((date(1899, 12, 30) + timedelta(int(match[1]))).year)


def as_time(text: str) -> Date | None:
    return as_date(text) or as_year(text) or as_timestamp(text) or as_day_number(text)


def as_amount(text: str, point: str = ".") -> Number | None:
    """A number with leading zeros is a code, and no amount."""
    match = _AMOUNTS[point].fullmatch(unicodedata.normalize("NFKC", text))
    if not match or not match["digits"]:
        return None
    sign = "-" * (match["sign"] not in "+" or bool(match["minus"]))
    digits = re.sub(rf"[^\d{point}]", "", match["digits"]).replace(point, ".")
    return Number(f"{sign}{digits}{match['power'] or ''} {(match['before'] or match['after'] or '').strip()}".rstrip())


def whole(text: str) -> str:
    """1990 for 1990.0, which is how pandas writes whole numbers once one of them is missing."""
    return text[:-2] if re.fullmatch(r"-?\d+\.0", text) else text
