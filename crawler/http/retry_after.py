"""The Retry-After header: how long a server asks us to wait."""

import re
import time

from crawler.http.dates import seconds_until
from crawler.model.download import Response

MAX_WAIT_SECONDS = 86_400.0

# The standard allows whole seconds only, but some rate limiters send fractions.
_SECONDS = re.compile(r"\d+(\.\d+)?", re.ASCII)


def retry_after(response: Response) -> float | None:
    """Return the longest valid wait that the response asks for, up to a day, or None if there is none."""
    waits = [_wait(value.strip(), response) for value in response.headers.getlist("retry-after")]
    longest = max((wait for wait in waits if wait is not None), default=None)
    return None if longest is None else min(max(longest, 0.0), MAX_WAIT_SECONDS)


def _wait(value: str, response: Response) -> float | None:
    return float(value) if _SECONDS.fullmatch(value) else seconds_until(value, response, time.time())
