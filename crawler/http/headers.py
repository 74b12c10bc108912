"""The values of HTTP headers: tokens, dates and Retry-After, and which of them are secret."""

import re
import time
from datetime import UTC, datetime
from email.utils import parsedate
from functools import lru_cache

from crawler.model.download import Response

# The syntax of a method, a header's name, and each half of a media type.
TOKEN = r"[A-Za-z0-9_!#$%&'*+.^`|~-]+"
# These describe the bytes on the wire, so they no longer apply once a body has been decoded.
FRAMING_HEADERS = frozenset({"content-encoding", "content-length", "transfer-encoding"})
MAX_HEADER_BYTES = 256 * 1024
MAX_RETRY_AFTER_SECONDS = 86_400.0

# The standard allows whole seconds only, but some rate limiters send fractions.
_SECONDS = re.compile(r"\d+(\.\d+)?", re.ASCII)
# Cookie dates have quotes, hyphens, slashes and spelled-out names ("Sept") where email dates do not.
_NOT_IN_EMAIL_DATES = re.compile(r"[^A-Za-z0-9:]+|(?<=[A-Za-z]{3})[A-Za-z]+")
_SECRET_NAME = re.compile(
    r"cookie|authoriz|authentication|token|secret|session|passw|[cx]srf|jwt|bearer|credential|key$"
    r"|api-?key|(?<![a-z])(?:o?auth|sid)(?![a-z])"
)
# These phrases name a place in a list of results, an entry in a cache, or a rule of CORS.
_HARMLESS_PHRASE = re.compile(
    r"(?<![a-z])(?:next|prev|previous|page|paging|pagination|continuation|cursor|sync|cache|surrogate)"
    r"(?:-?page)?-?(?:token|key)$|^access-control-allow-credentials$"
)


@lru_cache(maxsize=1024)
def is_secret_header(name: str) -> bool:
    """Whether the name of a response's header suggests that it holds a credential."""
    return _SECRET_NAME.search(_HARMLESS_PHRASE.sub("", name.lower().replace("_", "-"))) is not None


def retry_after(response: Response) -> float | None:
    """Return the longest valid wait that the response asks for, up to a day, or None if there is none."""
    waits = []
    for value in map(str.strip, response.headers.getlist("retry-after")):
        if _SECONDS.fullmatch(value):
            waits.append(float(value))
        elif (seconds := seconds_until(value, response, time.time())) is not None:
            waits.append(max(seconds, 0.0))
    return min(max(waits), MAX_RETRY_AFTER_SECONDS) if waits else None


def seconds_until(date: str, response: Response, now: float) -> float | None:
    """Measure from the response's Date header where there is one, because the server's clock may be wrong."""
    then = _read_date(date)
    if then is None:
        return None
    return then - (_read_date(response.headers.get("date", "")) or now)


def _read_date(text: str) -> float | None:
    """Return seconds since the epoch. As RFC 6265 asks, the time is UTC whatever zone it names."""
    parts = parsedate(_NOT_IN_EMAIL_DATES.sub(" ", text))
    try:
        return datetime(*parts[:6], tzinfo=UTC).timestamp() if parts else None
    except (ValueError, OverflowError):
        return None
