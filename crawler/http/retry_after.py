"""How long a server asks us to stay away."""

import re
import time

from crawler.http.dates import seconds_until
from crawler.model.messages import Response

LONGEST_WAIT = 86_400.0

# The standard allows whole seconds only, but some rate limiters send fractions.
_SECONDS = re.compile(r"\d+(\.\d+)?", re.ASCII)


def retry_after(response: Response) -> float | None:
    """Seconds to wait, at most a day; None when the header is absent or invalid. Of several, the longest."""
    waits = [_wait(value.strip(), response) for value in response.headers.getlist("retry-after")]
    return max((min(max(wait, 0.0), LONGEST_WAIT) for wait in waits if wait is not None), default=None)


def _wait(value: str, response: Response) -> float | None:
    return float(value) if _SECONDS.fullmatch(value) else seconds_until(value, response, time.time())
