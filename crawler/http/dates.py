"""Dates in HTTP headers."""

import re
from datetime import UTC, datetime

from crawler.model.messages import Response

_DELIMITERS = re.compile(r"[\x09\x20-\x2f\x3b-\x40\x5b-\x60\x7b-\x7e]+")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_PARTS = {
    "time": re.compile(r"\d\d?:\d\d?:\d\d?(?!\d)", re.ASCII),
    "day": re.compile(r"\d\d?(?!\d)", re.ASCII),
    "month": re.compile("|".join(_MONTHS), re.ASCII),
    "year": re.compile(r"\d{2,4}(?!\d)", re.ASCII),
}


def read_date(text: str) -> float | None:
    """Seconds since the epoch, by RFC 6265 section 5.1.1, which also reads all three forms of HTTP date."""
    found: dict[str, str] = {}
    for token in _DELIMITERS.split(text.lower()):
        for part, pattern in _PARTS.items():
            if part not in found and (match := pattern.match(token)):
                found[part] = match[0]
                break
    if len(found) < len(_PARTS):
        return None
    year = int(found["year"])
    if year < 100:
        year += 1900 if year >= 70 else 2000
    month = _MONTHS.index(found["month"]) + 1
    hour, minute, second = map(int, found["time"].split(":"))
    try:
        date = datetime(year, month, int(found["day"]), hour, minute, second, tzinfo=UTC)
    except ValueError:
        return None
    return date.timestamp() if year > 1600 else None


def seconds_until(date: str, response: Response, now: float) -> float | None:
    """How far ahead a date in the response lies: by the server's own clock, since it may be wrong."""
    then = read_date(date)
    if then is None:
        return None
    return then - (read_date(response.headers.get("date", "")) or now)
