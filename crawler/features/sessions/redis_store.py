"""A run's sessions in Redis, where all workers see them.

The key "session-table:TABLE" is a hash of JSON values; see `Table`. "session-cookies:SESSION" is a hash from
each site to the session's cookies. "logged-in-pages" is a hash from each origin to a page there that a given
login has opened.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from crawler.features.sessions.store import SessionView, Table
from crawler.frontier.redis.connection import RedisConnection
from crawler.frontier.redis.feedback import cookie_changes
from crawler.frontier.redis.layout import BATCH, Key
from crawler.frontier.redis.leases import Lease
from crawler.model.cookie import Cookie
from crawler.model.queued_request import PageTask, QueuedRequest


@dataclass(frozen=True, slots=True)
class RedisSessionStore:
    redis: RedisConnection
    run_id: str
    worker: str = ""

    def read(self, name: str, site: str = "", request_id: int = 0) -> SessionView:
        reply = self.redis.script("session_read", run=self.run_id, name=name, site=site, id=str(request_id))
        jar = [Cookie.from_json(text) for text in reply.pop("cookies").values()]
        return SessionView(now=reply.pop("now") / 1000, jar=jar, **reply)

    def values(self, table: Table) -> dict[str, str]:
        stored = self.redis.command("HGETALL", self._key(table))
        return {key.decode(): value.decode() for key, value in stored.items()}

    def first_values(self, table: Table) -> dict[str, str]:
        """A run may have any number of sessions, so this reads at most about a batch of them."""
        _, stored = self.redis.command("HSCAN", self._key(table), 0, "COUNT", BATCH)
        return {key.decode(): value.decode() for key, value in stored.items()}

    def _key(self, table: Table) -> str:
        return self.redis.key(Key.OF_FEATURE, run=self.run_id, name=f"session-table:{table}")

    def swap(self, table: Table, key: str, old: str, new: str, *, clears_cookies: bool = False) -> bool:
        reply = self.redis.script(
            "session_swap",
            run=self.run_id,
            table=table,
            key=key,
            old=old,
            new=new,
            clears_cookies=clears_cookies,
        )
        return bool(reply["swapped"])

    def keep_cookies(self, name: str, generation: int, new: Sequence[Cookie], jar: Sequence[Cookie]) -> None:
        cookies = cookie_changes(new, jar)
        self.redis.script(
            "session_cookies", run=self.run_id, name=name, generation=generation, cookies=cookies
        )

    def hold_lease(self, task: PageTask, seconds: float) -> bool:
        return Lease(self.redis, task).hold(self.worker, seconds)

    def can_render(self, queued: QueuedRequest) -> bool:
        return queued.queue == "render"

    def pass_to_browser(self, task: PageTask) -> None:
        Lease(self.redis, task).requeue_for_browser()
