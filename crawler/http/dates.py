"""Dates in HTTP headers."""

import re
from datetime import UTC, datetime
from email.utils import parsedate

from crawler.model.download import Response

# Cookie dates have quotes, hyphens, slashes and spelled-out names ("Sept") where email dates do not.
_NOT_IN_EMAIL_DATES = re.compile(r"[^A-Za-z0-9:]+|(?<=[A-Za-z]{3})[A-Za-z]+")


def read_date(text: str) -> float | None:
    """Return seconds since the epoch. As RFC 6265 asks, the time is UTC whatever zone it names."""
    parts = parsedate(_NOT_IN_EMAIL_DATES.sub(" ", text))
    try:
        return datetime(*parts[:6], tzinfo=UTC).timestamp() if parts else None
    except (ValueError, OverflowError):
        return None


def seconds_until(date: str, response: Response, now: float) -> float | None:
    """Measure from the response's Date header where there is one, because the server's clock may be wrong."""
    then = read_date(date)
    if then is None:
        return None
    return then - (read_date(response.headers.get("date", "")) or now)
