"""The connection to the frontier, and the running of its scripts."""

import json
import logging
import os
import queue
import re
import time
from collections.abc import Callable
from functools import cache
from hashlib import sha1
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.exceptions import NoScriptError, ReadOnlyError
from redis.retry import Retry

from crawler.errors import CrawleryError, UsageError

FORMAT = 1
LEASE_SECONDS = 10
# The most entries that one script handles, so that no call holds Redis for long.
BATCH = 500
# Fetching holds while this much waits for the result store.
OUTBOX_ENTRIES = 10_000
OUTBOX_BYTES = 64_000_000
OLDEST_REDIS = (6, 2)
_CONNECTIONS = 32

log = logging.getLogger(__name__)
T = TypeVar("T")
_compact = json.JSONEncoder(separators=(",", ":")).encode


class RedisUnreachable(CrawleryError):
    """Redis did not answer for as long as the caller would wait."""


class RedisConnection:
    """One project's state on one Redis. Calls outlast a restart of Redis, for up to `patience` seconds."""

    def __init__(self, url: str, project: str | None = None, *, timeout: float = 60) -> None:
        self.url = url
        self.project = project
        self.prefix = f"crawlery:{project or ''}:"
        self.timeout = timeout
        # Grows with each new connection. Redis may have lost its last writes before one, so caches watch it.
        self.generation = 0
        # By run, when this command's last batch of seeds went in. The next checks that Redis still has it.
        self.seeded_at: dict[str, int] = {}
        try:
            pool = redis.BlockingConnectionPool.from_url(
                url,
                max_connections=_CONNECTIONS,
                timeout=None,
                protocol=2,
                socket_timeout=20,
                socket_connect_timeout=3,
                retry=Retry(NoBackoff(), 0),
                redis_connect_func=self._on_connect,
            )
        except ValueError:
            raise UsageError(
                f'"{shown_url(url)}" is not a Redis URL; it should look like redis://HOST:6379/0'
            ) from None
        # redis-py types every reply as "maybe awaitable", which no caller here could use.
        self.client: Any = redis.Redis(connection_pool=pool)
        # Scripts run twice for each page, and the client's own pool would double what they cost. These
        # connect on first use, and the last one used is the next.
        self._lines = [pool.connection_class(**pool.connection_kwargs) for _ in range(_CONNECTIONS)]
        self._free_lines: queue.LifoQueue[Any] = queue.LifoQueue()
        for line in self._lines:
            self._free_lines.put(line)

    def _on_connect(self, connection: Any) -> None:
        connection.on_connect()
        self.generation += 1

    def clone(self) -> "RedisConnection":
        """Another connection to the same frontier. Under gevent, each real thread needs its own."""
        return RedisConnection(self.url, self.project, timeout=self.timeout)

    def close(self) -> None:
        self.client.connection_pool.disconnect()
        for line in self._lines:
            line.disconnect()

    def key(self, *parts: str) -> str:
        return self.prefix + ":".join(parts)

    def source_of(self, name: str) -> tuple[str, str]:
        """A script and its digest. Tests put a clock of their own into it."""
        return _script(name)

    def script(self, name: str, /, *blobs: bytes, **arguments: object) -> dict[str, Any]:
        """Run lua/NAME.lua. Arguments that are None are left out, so that Lua sees nil."""
        source, digest = self.source_of(name)
        given = {key: value for key, value in arguments.items() if value is not None}

        def run() -> Any:
            # New on each try: a replay may release other requests, which must not get the same tokens.
            given["nonce"] = os.urandom(8).hex()
            values = (0, self.prefix, _compact(given), *blobs)
            try:
                return self._exchange("EVALSHA", digest, *values)
            except NoScriptError:
                return self._exchange("EVAL", source, *values)

        reply: dict[str, Any] = json.loads(self.with_retries(run))
        return reply

    def _exchange(self, *words: object) -> Any:
        line = self._free_lines.get()
        try:
            line.send_packed_command(line.pack_command(*words), check_health=False)
            return line.read_response()
        except BaseException as error:
            # Unless Redis answered, its reply may still come, and be taken for the next one.
            if not isinstance(error, redis.ResponseError) or isinstance(error, ReadOnlyError):
                line.disconnect()
            raise
        finally:
            self._free_lines.put(line)

    def command(self, *words: object) -> Any:
        return self.with_retries(lambda: self.client.execute_command(*words))

    def commands(self, *calls: tuple[object, ...]) -> list[Any]:
        """Several reads in one trip. Not a transaction, since a full Redis refuses those."""

        def run() -> Any:
            pipeline = self.client.pipeline(transaction=False)
            for words in calls:
                pipeline.execute_command(*words)
            return pipeline.execute()

        return list(self.with_retries(run))

    def with_retries(self, call: Callable[[], T]) -> T:
        """Repeat a call that is safe to replay until Redis answers."""
        failing_since = None
        while True:
            try:
                return call()
            except redis.AuthenticationError as error:
                raise RedisUnreachable(self._refusal(error, "put the right password in its URL")) from None
            except (redis.ConnectionError, redis.TimeoutError, redis.ResponseError) as error:
                if isinstance(error, redis.ResponseError) and not _is_passing(error):
                    raise
                if failing_since is None:
                    failing_since = time.monotonic()
                elif time.monotonic() - failing_since >= self.timeout:
                    raise RedisUnreachable(self._refusal(error, "check that it runs there")) from None
                log.debug("Waiting for Redis: %s", error)
                time.sleep(0.2)

    def _refusal(self, error: Exception, advice: str) -> str:
        return f"cannot use Redis at {shown_url(self.url)} ({str(error).rstrip('.')}); {advice}"

    def is_full(self) -> bool:
        return bool(self.script("full")["full"])

    def check(self) -> list[str]:
        """Refuse a server that cannot hold a frontier, and return warnings about one that may lose it."""
        try:
            info = self.command("INFO")
            stored = self.command("GET", self.key("format"))
        except (redis.RedisError, TypeError) as error:
            raise RedisUnreachable(self._refusal(error, "check the URL")) from None
        where = f"Redis at {shown_url(self.url)}"
        version = str(info["redis_version"])
        if tuple(int(part) for part in version.split(".")[:2]) < OLDEST_REDIS:
            raise CrawleryError(f"{where} is version {version}; Crawlery needs 6.2 or newer")
        if info.get("cluster_enabled"):
            raise CrawleryError(f"{where} is a Redis Cluster; Crawlery needs a single server")
        if stored and int(stored) > FORMAT:
            raise CrawleryError(
                f"{where} holds crawls in format {int(stored)}, and this Crawlery reads format {FORMAT}; "
                "upgrade Crawlery"
            )
        warnings = []
        if (policy := info.get("maxmemory_policy", "noeviction")) != "noeviction":
            warnings.append(
                f"{where} may evict keys (maxmemory-policy {policy}), which loses pages; set it to noeviction"
            )
        if not info.get("aof_enabled"):
            warnings.append(
                f"{where} does not persist each change, so a restart loses progress; set appendonly yes"
            )
        return warnings


def shown_url(url: str) -> str:
    """A server's URL without its password."""
    try:
        scheme = urlsplit(url).scheme
    except ValueError:
        scheme = ""
    start = f"{scheme}://" if url.startswith(f"{scheme}://") else ""
    return start + url.removeprefix(start).rpartition("@")[2].partition("?")[0]


def _is_passing(error: redis.ResponseError) -> bool:
    """Whether Redis refuses for now only: a failover, a full disk, or another client's slow script."""
    return isinstance(error, ReadOnlyError) or bool(re.search(r"\b(MISCONF|BUSY|READONLY)\b", str(error)))


_LUA = Path(__file__).parent / "lua"
_CONSTANTS = (
    f"local FORMAT, LEASE, BATCH = {FORMAT}, {LEASE_SECONDS * 1000}, {BATCH}\n"
    f"local OUTBOX_ENTRIES, OUTBOX_BYTES = {OUTBOX_ENTRIES}, {OUTBOX_BYTES}\n"
)


@cache
def _script(name: str) -> tuple[str, str]:
    """A script's source, after the files that it includes, and its digest."""
    libraries: dict[str, str] = {}

    def read(path: Path) -> str:
        text = path.read_text(encoding="utf-8")
        for library in re.findall(r"^-- include (\w+)$", text, re.MULTILINE):
            if library not in libraries:
                libraries[library] = read(_LUA / "lib" / f"{library}.lua")
        return text

    body = read(_LUA / f"{name}.lua")
    source = (
        f"{_CONSTANTS}{''.join(libraries.values())}"
        f"local function main()\n{body}end\nlocal reply = main()\nsave()\nreturn cjson.encode(reply)\n"
    )
    return source, sha1(source.encode(), usedforsecurity=False).hexdigest()
