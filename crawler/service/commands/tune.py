"""Changing a running crawl in place."""

import logging
import re
from collections.abc import Mapping

from crawler.errors import UsageError
from crawler.frontier.redis import runs
from crawler.model.patterns import Pattern
from crawler.model.urls import host_of, resolve
from crawler.options import DECLARED, validate_options
from crawler.runtime.cluster import Cluster
from crawler.service import shedding
from crawler.service.run_changes import save_run, updated_run
from crawler.service.watching import finish_if_due

log = logging.getLogger(__name__)


def tune(
    cluster: Cluster,
    name: str,
    *,
    rate: float | None = None,
    host_concurrency: int | None = None,
    max_pages: int | None = None,
    host: str | None = None,
    pause: bool | None = None,
    drop: bool | None = None,
    drop_matching: str | None = None,
) -> int:
    """Change the crawl, or one `host` of it. Returns how many queued requests `drop_matching` has skipped."""
    if drop_matching is not None:
        DECLARED["exclude"].validate(drop_matching, "--drop-matching")
    given = {"rate": rate, "host_concurrency": host_concurrency, "max_pages": max_pages}
    pattern = None if drop_matching is None else re.compile(drop_matching)
    return apply_tuning(cluster, name, given, host=host, pause=pause, drop=drop, drop_matching=pattern)


def apply_tuning(
    cluster: Cluster,
    name: str,
    given: Mapping[str, float | None],
    *,
    host: str | None,
    pause: bool | None,
    drop: bool | None,
    drop_matching: Pattern | None,
) -> int:
    given_options = validate_options({key: value for key, value in given.items() if value is not None})
    is_for_host = pause is not None or drop is not None
    if not (given_options or is_for_host or drop_matching):
        raise UsageError("give something to change, such as --rate 2, or --host HOST --pause")
    if is_for_host and not host:
        stop_command = cluster.settings.command("stop", name)
        raise UsageError(f"--pause and --drop need --host HOST; for the whole crawl, use `{stop_command}`")
    if host and "max_pages" in given_options:
        raise UsageError("--max-pages is for the whole crawl; to end one host, use --host HOST --drop")

    run, host, skipped = cluster.find(name), host and _spelled_host(host), 0
    if host and not runs.has_host(cluster.redis, run, host):
        advice = "; this holds if one comes" if given_options or is_for_host else ""
        log.warning("%s has had no request for %s yet%s", name, host, advice)
    if drop_matching is not None:
        skipped = shedding.drop_matching(cluster, run, drop_matching, host)
    if host and (given_options or is_for_host):
        runs.tune_host(cluster.redis, run, host, given_options, paused=pause, dropped=drop)
        # The workers skip a dropped host's requests, but they start nothing while Redis is full.
        if drop and cluster.redis.is_full():
            shedding.drop_host(cluster, run, host)
    elif given_options:
        # A crawl that had reached --max-pages resumes if that is raised.
        changed = updated_run(run, None, run.config.given_options | given_options, reread=())
        save_run(cluster, changed, start=run.state == "finished" and "max_pages" in given_options)
        finish_if_due(cluster, run)
    return skipped


def _spelled_host(typed: str) -> str:
    """A host's name as the frontier spells it."""
    if not (url := resolve(typed if "://" in typed else f"http://{typed}")):
        raise UsageError(f'--host is "{typed}", but must be a host like example.com')
    return host_of(url)
