"""What a fetch tells the frontier: how the host is coping, which cookies changed, and figures to count."""

import time
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import field
from typing import Literal

from crawler.http.cookie_jar import jar_changes
from crawler.http.cookies import cookie_site
from crawler.http.headers import retry_after
from crawler.model.cookie import Cookie
from crawler.model.download import Download
from crawler.model.hot_path import quick_dataclass
from crawler.reasons import Reason

Signal = Literal["ok", "throttled", "error", "timeout"]
# The site, the key and the JSON of a cookie to store. Without JSON, the cookie is to be removed.
CookieChange = tuple[str, str, str]

# The upper bounds, in seconds, of the buckets in which fetches are counted.
LATENCY_BUCKETS = (0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)

_NETWORK_SIGNALS: dict[str, Signal] = {
    Reason.TIMEOUT: "timeout",
    Reason.CONNECTION: "error",
    Reason.DNS: "error",
    Reason.CUT_OFF: "error",
}


@quick_dataclass
class Feedback:
    # This is None if the fetch says nothing about the host, as when the address guard refused it.
    signal: Signal | None = None
    # Whether the site itself gave no answer, which counts towards marking its host as down.
    unanswered: bool = False
    # The wait that a Retry-After header asked for.
    pause_seconds: float | None = None
    cookies: Sequence[CookieChange] = ()
    stats: dict[str, int] = field(default_factory=dict)

    def to_lua(self) -> dict[str, object]:
        values = {
            "signal": self.signal,
            "unanswered": self.unanswered,
            "pause": milliseconds(self.pause_seconds) if self.pause_seconds else None,
            "cookies": self.cookies,
        }
        return {name: value for name, value in values.items() if value} | {"stats": self.stats}


def feedback_from(download: Download, jar: Sequence[Cookie] = ()) -> Feedback:
    """`jar` holds the cookies that the site had before the fetch."""
    response, error = download.response, download.error
    if response is None:
        assert error
        signal = _NETWORK_SIGNALS.get(error.reason)
        return Feedback(signal, unanswered=signal is not None and error.status is None)
    status, size = (304, 0) if response.revalidated else (response.status, len(response.body))
    signal = "throttled" if status in (429, 503) else "error" if status == 408 or status >= 500 else "ok"
    pause = None if signal == "ok" else retry_after(response)
    stats = {
        f"status:{status}": 1,
        "bytes": size,
        f"latency:{bisect_left(LATENCY_BUCKETS, response.seconds)}": 1,
        "latency_ms": milliseconds(response.seconds),
    }
    # These three statuses usually come from a proxy in front of a site that is down.
    unanswered = status in (502, 503, 504) and pause is None
    return Feedback(signal, unanswered, pause, cookie_changes(download.cookies, jar), stats)


def cookie_changes(new: Sequence[Cookie], jar: Sequence[Cookie] | None = None) -> list[CookieChange]:
    """Store the new cookies. Given the site's jar, also remove those that have expired or no longer fit."""
    now = time.time()
    changes = new if jar is None else jar_changes(jar, new, now)
    return [
        (cookie_site(cookie.domain), cookie.key, "" if cookie.expired(now) else cookie.to_json())
        for cookie in changes
    ]


def milliseconds(seconds: float) -> int:
    return round(seconds * 1000)
