"""The connection to Redis, which runs commands and scripts, and retries them while Redis is down."""

import json
import logging
import math
import os
import queue
import time
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar
from urllib.parse import urlsplit
from weakref import WeakSet

import redis
from redis.backoff import NoBackoff
from redis.exceptions import NoScriptError
from redis.retry import Retry

from crawler.errors import CrawleryError, Unavailable, UsageError
from crawler.frontier.redis import permissions, refusals
from crawler.frontier.redis.batching import Batcher, Call
from crawler.frontier.redis.layout import FORMAT, Key
from crawler.frontier.redis.scripts import Script, load_script

OLDEST_REDIS = (6, 2)
# The sizes of the pools for scripts and for other commands. Managed services allow few clients.
_CONNECTIONS, _OTHER_CONNECTIONS = 8, 3
# A wait for Redis is logged once it has lasted this long, and then at this interval.
_QUIET_SECONDS, _WARNING_INTERVAL_SECONDS = 5, 60

log = logging.getLogger(__name__)
T = TypeVar("T")
# Redis's JSON reader refuses the escape of a lone surrogate, but passes on any bytes that are not escaped.
_compact = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False).encode


class RedisUnreachable(Unavailable):
    """Redis did not answer for as long as the caller would wait."""


class RedisConnection:
    """One project's keys on one Redis. A call is retried for up to `timeout` seconds while Redis is down."""

    # This is shared, so that a process with many connections does not repeat itself.
    _warned_at = -math.inf

    def __init__(self, url: str, project: str | None = None, *, timeout: float = 60) -> None:
        self.url = url
        self.project = project
        self.prefix = f"crawlery:{project or ''}:"
        self.timeout = timeout
        # This grows when a lost connection is made again. Redis may have restarted and lost its last writes,
        # so whatever caches Redis's state must start afresh when this changes.
        self.generation = 0
        self._has_connected: WeakSet[Any] = WeakSet()
        self.batcher = Batcher(self._run_batch)
        # When this process last committed a request, by `time.monotonic`.
        self.committed_at = -math.inf
        self._round_trip_seconds: deque[float] = deque(maxlen=30)
        # For each run, when this process last added seeds. The next batch checks that Redis still has those.
        self.seeded_at: dict[str, int] = {}
        try:
            pool = redis.BlockingConnectionPool.from_url(
                url,
                max_connections=_OTHER_CONNECTIONS,
                timeout=None,
                protocol=2,
                socket_timeout=20,
                socket_connect_timeout=3,
                retry=Retry(NoBackoff(), 0),
                redis_connect_func=self._on_connect,
            )
            # Scripts run twice for each page, and the client's own pool would double their cost, so they
            # have a simpler pool. Its connections open on first use, and the last one used is taken first.
            self._new_connection = partial(pool.connection_class, **pool.connection_kwargs)
            self._connections = [self._new_connection() for _ in range(_CONNECTIONS)]
        except (TypeError, redis.RedisError) as error:
            raise UsageError(f"the URL of Redis at {shown_url(url)} has a bad parameter ({error})") from None
        except ValueError:
            raise UsageError(
                f'"{shown_url(url)}" is not a Redis URL; it should look like redis://HOST:6379/0'
            ) from None
        # redis-py types every reply as "maybe awaitable", which no caller here could use.
        self.client: Any = redis.Redis(connection_pool=pool)
        self._idle: queue.LifoQueue[Any] = queue.LifoQueue()
        for connection in self._connections:
            self._idle.put(connection)

    def _on_connect(self, connection: Any) -> None:
        connection.on_connect()
        self.generation += connection in self._has_connected
        self._has_connected.add(connection)

    def clone(self) -> "RedisConnection":
        """Another connection to the same keys. Under gevent, each real thread needs its own."""
        return RedisConnection(self.url, self.project, timeout=self.timeout)

    @property
    def latency(self) -> float:
        """The seconds that the quickest of the latest scripts took, which is about the network's share."""
        return min(self._round_trip_seconds.copy(), default=0)

    def close(self) -> None:
        self.client.connection_pool.disconnect()
        for connection in self._connections:
            connection.disconnect()

    def key(self, key: Key, **parts: object) -> str:
        return self.prefix + key.format(**parts)

    def load_script(self, name: str) -> Script:
        """Tests override this, to give the script a clock that they control."""
        return load_script(name)

    def script(self, name: str, /, *blobs: bytes, **arguments: object) -> dict[str, Any]:
        """Run lua/NAME.lua. It gets `arguments` as `args`, without those that are None, and then the blobs.

        Each script is called from a typed function in this folder, which is what other code uses.
        """
        source, digest = self.load_script(name)
        given = {key: value for key, value in arguments.items() if value is not None}

        def run() -> Any:
            # Tokens are made from the nonce. A repeated call may lease other requests, so it gets a new one.
            given["nonce"] = os.urandom(8).hex()
            values = (0, self.prefix, _to_bytes(_compact(given)), *blobs)
            try:
                return self._round_trip("EVALSHA", digest, *values)
            except NoScriptError:
                return self._round_trip("EVAL", source, *values)

        reply: dict[str, Any] = json.loads(self.with_retries(run))
        return reply

    def _run_batch(self, calls: Sequence[Call]) -> list[dict[str, Any]]:
        blobs = [blob for call in calls for blob in call.blobs]
        return list(self.script("batch", *blobs, calls=[call.arguments for call in calls])["replies"])

    def scan_script(self, name: str, /, **arguments: object) -> list[dict[str, Any]]:
        """Run a script that works through a cursor, one batch at a time, until it has reached the end."""
        replies = [self.script(name, cursor="0", **arguments)]
        while (cursor := replies[-1]["cursor"]) != "0":
            replies.append(self.script(name, cursor=cursor, **arguments))
        return replies

    def _round_trip(self, *words: object) -> Any:
        connection = self._idle.get()
        try:
            sent_at = time.monotonic()
            connection.send_packed_command(connection.pack_command(*words), check_health=False)
            reply = connection.read_response()
            self._round_trip_seconds.append(time.monotonic() - sent_at)
            return reply
        except BaseException as error:
            # Unless Redis has answered, its reply may still come and be mistaken for the next one's.
            # After a failover, a new connection may lead to the new primary.
            if not isinstance(error, redis.ResponseError) or refusals.is_temporary(str(error)):
                connection.disconnect()
            raise
        finally:
            self._idle.put(connection)

    def command(self, name: str, *words: object) -> Any:
        return self.with_retries(lambda: self.client.execute_command(name, *map(_to_bytes, words)))

    def field(self, key: str, name: str) -> bytes | None:
        """Read one field of a hash. Tasks do this often, and `command` would take several times as long."""
        value: bytes | None = self.with_retries(lambda: self._round_trip("HGET", key, _to_bytes(name)))
        return value

    def commands(self, *calls: tuple[object, ...]) -> list[Any]:
        """Send several reads in one round trip. MULTI is not used, since a full Redis refuses it."""

        def run() -> Any:
            pipeline = self.client.pipeline(transaction=False)
            for name, *words in calls:
                pipeline.execute_command(name, *map(_to_bytes, words))
            return pipeline.execute()

        return list(self.with_retries(run))

    def with_retries(self, call: Callable[[], T]) -> T:
        """Repeat a call that is safe to replay until Redis answers."""
        failing_since = None
        while True:
            try:
                return call()
            except redis.AuthenticationError as error:
                raise self._unreachable(error, "put the right password in its URL") from None
            except (redis.ConnectionError, redis.TimeoutError, redis.ResponseError) as error:
                message, now = str(error), time.monotonic()
                is_forbidden = refusals.is_forbidden(message)
                if isinstance(error, redis.ResponseError) and not (
                    is_forbidden or refusals.is_temporary(message)
                ):
                    raise
                # Only a worker waits for its permissions to come back.
                fails_at_once = is_forbidden and self.timeout != math.inf
                if fails_at_once or (failing_since is not None and now - failing_since >= self.timeout):
                    raise self._unreachable(*refusals.explain(message)) from None
                failing_since = failing_since or now
                if now - failing_since >= _QUIET_SECONDS:
                    self._warn_of_wait(message, now)
                time.sleep(0.2)

    def _warn_of_wait(self, message: str, now: float) -> None:
        if now - self._warned_at >= _WARNING_INTERVAL_SECONDS:
            RedisConnection._warned_at = now
            log.warning("Waiting for Redis at %s: %s; %s", shown_url(self.url), *refusals.explain(message))

    def _unreachable(self, error: Exception | str, advice: str) -> RedisUnreachable:
        cause = str(error).rstrip(".")
        return RedisUnreachable(f"cannot use Redis at {shown_url(self.url)} ({cause}); {advice}")

    def _check_permissions(self, other_calls: tuple[str, ...]) -> None:
        calls = permissions.FRONTIER_CALLS + other_calls
        key = self.key(Key.NOTHING)
        if refused := self.with_retries(
            lambda: permissions.first_refusal(self._new_connection(), key, calls)
        ):
            raise self._unreachable(f"it refuses {refused}", refusals.ACL_ADVICE)

    def is_full(self) -> bool:
        return bool(self.script("full")["full"])

    def check(self, other_calls: tuple[str, ...] = ()) -> list[str]:
        """Refuse a server that cannot hold a frontier, and return warnings about one that may lose it.

        `other_calls` are those that its user must be allowed beyond the frontier's own.
        """
        where = f"Redis at {shown_url(self.url)}"
        is_a_cluster = CrawleryError(
            f"{where} is a Redis Cluster; Crawlery needs a single server, since one script changes many keys"
        )
        try:
            info = self.command("INFO")
        except (redis.RedisError, TypeError) as error:
            # A cluster refuses to select any database but 0.
            raise (
                is_a_cluster if "cluster mode" in str(error) else self._unreachable(error, "check the URL")
            ) from None
        version = str(info["redis_version"])
        if tuple(int(part) for part in version.split(".")[:2]) < OLDEST_REDIS:
            raise CrawleryError(f"{where} is version {version}; Crawlery needs 6.2 or newer")
        if info.get("cluster_enabled"):
            raise is_a_cluster
        self._check_permissions(other_calls)
        if (stored := self.command("GET", self.key(Key.FORMAT))) and int(stored) > FORMAT:
            raise CrawleryError(
                f"{where} holds crawls in format {int(stored)}, and this Crawlery reads format {FORMAT}; "
                "upgrade Crawlery"
            )
        if info.get("aof_enabled"):
            return []
        return [f"{where} does not persist each change, so a restart loses progress; set appendonly yes"]

    def refuse_eviction(self) -> None:
        """Whatever starts or does work calls this. Reading, stopping and deleting stay possible."""
        policy = self.command("INFO", "memory").get("maxmemory_policy", "noeviction")
        if policy != "noeviction":
            raise CrawleryError(
                f"Redis at {shown_url(self.url)} may evict keys (maxmemory-policy {policy}), which would "
                "lose pages; put `maxmemory-policy noeviction` in its configuration, or use a Redis that is "
                "not shared with a cache"
            )


def _to_bytes(word: object) -> object:
    """Text from a page or a command line may hold a lone surrogate. `json.loads` reads this form back."""
    return word.encode("utf-8", "surrogatepass") if isinstance(word, str) else word


def shown_url(url: str) -> str:
    """A server's URL without its password."""
    try:
        scheme = urlsplit(url).scheme
    except ValueError:
        scheme = ""
    start = f"{scheme}://" if url.startswith(f"{scheme}://") else ""
    return start + url.removeprefix(start).rpartition("@")[2].partition("?")[0]
