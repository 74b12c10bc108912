"""Where sessions are kept. The rules are in lifecycle.py, which changes them only by compare-and-set."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from crawler.features.sessions.state import SessionState
from crawler.http.cookie_jar import update_jar
from crawler.http.cookies import cookie_site
from crawler.model.cookie import Cookie
from crawler.model.queued_request import PageTask, QueuedRequest

# "renewals" counts, by a request's id, how many sessions have been renewed because of that request.
Table = Literal["sessions", "proxies", "renewals"]


@dataclass(frozen=True, slots=True)
class SessionView:
    """One session at one instant, with what one request needs of it. A missing value is an empty text."""

    now: float
    # The SessionState and the ProxyState of its proxy, as JSON. They stay text for `swap` to compare.
    session: str
    proxy: str
    # How many renewals the request has caused.
    renewals: str
    # The session's cookies for the request's site.
    jar: Sequence[Cookie]
    # Whether the task that is logging in still holds its lease.
    login_is_alive: bool
    # This grows each time the user resumes, tunes or retries the run.
    restarts: int


class SessionStore(Protocol):
    def read(self, name: str, site: str = "", request_id: int = 0) -> SessionView: ...

    def values(self, table: Table) -> dict[str, str]: ...

    def swap(self, table: Table, key: str, old: str, new: str, *, clears_cookies: bool = False) -> bool:
        """Store `new` if the value is still `old`. A cleared jar holds the cookies that the user gave."""

    def keep_cookies(self, name: str, generation: int, new: Sequence[Cookie], jar: Sequence[Cookie]) -> None:
        """Add to a session's cookies, if `generation` is current. `jar` has the site's earlier cookies."""

    def hold_lease(self, task: PageTask, seconds: float) -> bool:
        """Let the task keep its request for this long without a fetch. False if it must give it up."""

    def can_render(self, queued: QueuedRequest) -> bool:
        """Whether the process that has this request has a browser."""

    def pass_to_browser(self, task: PageTask) -> None:
        """Put the task's request back, for a worker that has a browser."""


class MemorySessionStore:
    """The sessions of a memory frontier. Its clock stands still, since nothing there waits."""

    def __init__(self, given_cookies: Sequence[Cookie]) -> None:
        self._tables: defaultdict[Table, dict[str, str]] = defaultdict(dict)
        self._jars: defaultdict[str, dict[str, Cookie]] = defaultdict(
            lambda: {cookie.key: cookie for cookie in given_cookies}
        )

    def read(self, name: str, site: str = "", request_id: int = 0) -> SessionView:
        session = self._tables["sessions"].get(name, "")
        proxy = self._tables["proxies"].get(SessionState.from_json(session).proxy or "", "")
        renewals = self._tables["renewals"].get(str(request_id), "")
        jar = [cookie for cookie in self._jars[name].values() if cookie_site(cookie.domain) == site]
        return SessionView(0, session, proxy, renewals, jar, login_is_alive=False, restarts=0)

    def values(self, table: Table) -> dict[str, str]:
        return dict(self._tables[table])

    def swap(self, table: Table, key: str, old: str, new: str, *, clears_cookies: bool = False) -> bool:
        if self._tables[table].get(key, "") != old:
            return False
        self._tables[table][key] = new
        if clears_cookies:
            self._jars.pop(key, None)
        return True

    def keep_cookies(self, name: str, generation: int, new: Sequence[Cookie], jar: Sequence[Cookie]) -> None:
        if SessionState.from_json(self.read(name).session).generation == generation:
            update_jar(self._jars[name], new, time.time())

    def hold_lease(self, task: PageTask, seconds: float) -> bool:
        return True

    def can_render(self, queued: QueuedRequest) -> bool:
        return True

    def pass_to_browser(self, task: PageTask) -> None:
        raise AssertionError("this process can render")
