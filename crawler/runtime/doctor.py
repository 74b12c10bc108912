"""Checking everything that a crawl needs, without starting one or storing anything."""

import asyncio
import os
from collections.abc import Callable, Iterator
from contextlib import closing
from importlib.util import find_spec

from crawler.browser.chromium import START_SECONDS, Chromium, find_chromium
from crawler.errors import CrawleryError
from crawler.frontier.redis.connection import shown_url
from crawler.runtime.broker.broker import Broker
from crawler.runtime.broker.config import broker_calls
from crawler.runtime.cluster import Cluster
from crawler.runtime.embedded.redis_binary import find_redis
from crawler.runtime.machine_checks import Diagnosis, check_disks, check_open_files
from crawler.runtime.settings import Settings
from crawler.store import schema
from crawler.store.sqlite import SQLite
from crawler.store.store import database_at
from crawler.wording import one_line

# A worker process uses up to about this many of Redis's connections.
_CLIENTS_FOR_A_WORKER = 20


def examine(settings: Settings) -> Iterator[Diagnosis]:
    checks: dict[str, Callable[[Settings], tuple[str, list[str]]]] = {
        "Redis": _check_redis,
        "broker": _check_broker,
        "store": _check_store,
        "browser": _check_browser,
    }
    for subject, check in checks.items():
        try:
            description, warnings = check(settings)
            yield Diagnosis(subject, "warning" if warnings else "ok", ". ".join(warnings) or description)
        except CrawleryError as error:
            yield Diagnosis(subject, "error", one_line(str(error)))
    yield check_open_files()
    yield from check_disks(settings)


def _check_redis(settings: Settings) -> tuple[str, list[str]]:
    if not (settings.redis or settings.state.is_dir()):
        _check_can_create(str(settings.state), "the state folder", "--state")
        return f"{find_redis()} will run in {settings.state}", []
    with Cluster(settings, patience=0) as cluster:
        redis = cluster.redis
        warnings = redis.check(broker_calls(settings))
        redis.refuse_eviction()
        if redis.is_full():
            raise CrawleryError("Redis is full; raise its maxmemory or delete a crawl")
        info = redis.command("INFO")
    if (free := info.get("maxclients", float("inf")) - info["connected_clients"]) < _CLIENTS_FOR_A_WORKER:
        warnings.append(f"Redis takes only {free} more clients, too few for a worker; raise its maxclients")
    return f"version {info['redis_version']} at {shown_url(settings.redis_url)}", warnings


def _check_broker(settings: Settings) -> tuple[str, list[str]]:
    if not settings.broker:
        return "Redis carries the tasks", []
    shown = shown_url(settings.broker)
    with closing(Broker(settings)) as broker:
        broker.check()
        if broker.is_blocked():
            raise CrawleryError(
                f"{shown} accepts no tasks; give it memory or disk, as `rabbitmqctl status` says"
            )
    return f"{shown} accepts tasks", []


def _check_store(settings: Settings) -> tuple[str, list[str]]:
    database = database_at(settings.store_url)
    shown = database.display_url
    try:
        if isinstance(database, SQLite) and not os.path.exists(shown):
            _check_can_create(shown, "the result store", "--store or --state")
            return f"{shown} will be created", []
        version = schema.stored_format(database)
        with database.writing():
            return f"{shown} has format {version}" if version else f"{shown} will get its tables", []
    finally:
        database.engine.dispose()


def _check_can_create(path: str, what: str, flags: str) -> None:
    while not os.path.exists(path):
        path = os.path.dirname(path)
    if not (os.path.isdir(path) and os.access(path, os.W_OK)):
        raise CrawleryError(f"cannot create {what} in {path}; name another {flags}")


def _check_browser(_settings: Settings) -> tuple[str, list[str]]:
    """Only --render needs one, so a missing browser is no error."""
    if not find_spec("playwright"):
        return 'not installed; for --render, run: pip install ".[browser]"', []
    try:
        path = find_chromium()
    except CrawleryError as error:
        return "", [str(error)]
    try:
        return f"{path} starts, and is version {asyncio.run(_start_and_stop(path))}", []
    except Exception as error:
        cause = str(error).partition("\n")[0] or "it took too long"
        return "", [f"{path} does not start ({cause}); set CRAWLERY_CHROMIUM to another"]


async def _start_and_stop(path: str) -> str:
    chromium = await asyncio.wait_for(Chromium.start(path), START_SECONDS)
    try:
        return chromium.browser.version
    finally:
        await chromium.stop()
