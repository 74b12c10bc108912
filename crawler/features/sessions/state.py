"""What a run keeps about each session and each proxy. All workers share it, as JSON."""

import json
from dataclasses import asdict, dataclass, field
from typing import Literal, Self

from crawler.model.rendering import LocalStorage


class _StoredAsJson:
    def to_json(self) -> str:
        return json.dumps(asdict(self), separators=(",", ":"))  # type: ignore[call-overload]

    @classmethod
    def from_json(cls, text: str) -> Self:
        """An empty text stands for a value that was never stored."""
        return cls(**json.loads(text or "{}"))


@dataclass(frozen=True)
class SessionState(_StoredAsJson):
    """Times are seconds on the store's clock."""

    # A new session becomes ready by logging in. It is new again once it has expired or been blocked.
    phase: Literal["new", "logging_in", "ready", "failed"] = "new"
    # See `SessionInfo.generation`.
    generation: int = 0
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    local_storage: LocalStorage = field(default_factory=dict, repr=False)
    # Its login has asked to render a page, so from now on it runs only on workers that have a browser.
    needs_browser: bool = False
    proxy: str | None = None
    # The session was blocked, so it starts again with other cookies and the next proxy.
    is_retired: bool = False
    # The token of the lease whose task is logging in. The login is taken over if that lease ends.
    login_token: str = ""
    logins: int = 0
    # How many times it has been renewed for each reason since it last served a page, and when it last was.
    renewals: dict[str, int] = field(default_factory=dict)
    renewed_at: float = 0
    # The request that last ended it. This tells two that do so in the same millisecond from a repeated call.
    renewed_for: str = ""
    # The logins in a row that have failed, why the last one did, and when the next may start.
    failures: int = 0
    problem: str = ""
    next_login_at: float | None = 0
    # See `SessionView.restarts`. A session that has failed gets another chance once that has changed.
    failed_at_restarts: int = 0


@dataclass(frozen=True)
class ProxyState(_StoredAsJson):
    # How many sessions it has been given to.
    sessions: int = 0
    # The lease token of the task that took it last. Without it, two tasks that take it at once would write
    # the same value, and the second write would pass for a repeat of the first.
    last_token: str = ""
    # How many times in a row it has been blocked or has failed, when it last was, and until when it rests.
    blocks: int = 0
    blocked_at: float = 0
    rests_until: float = 0
