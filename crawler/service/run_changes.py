"""Changing a run's stored options or spider, and stopping it. Several commands share these steps."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from crawler.engine import run_hooks
from crawler.errors import Conflict, NotFound, UsageError
from crawler.frontier.discovery import allowed_domains
from crawler.frontier.redis import runs, search
from crawler.frontier.redis.runs import Run
from crawler.frontier.redis.status import Status
from crawler.http.cookie_files import read_cookie_file
from crawler.http.tls import read_ca_bundle
from crawler.runtime.cluster import Cluster
from crawler.spiders.spider import Spider
from crawler.wording import pluralize


def updated_run(
    run: Run, spider: Spider | None, given_options: dict[str, Any], *, reread: Collection[str]
) -> Run:
    """`reread` names the options whose files are read again."""
    config = replace(run.config, given_options=given_options)
    if spider:
        path = str(spider.path) if spider.path else None
        config = replace(config, spider=spider.source, spider_options=spider.options, spider_path=path)
    old, new = run.config.options, config.options
    # This raises if an allowed domain is not valid.
    allowed_domains(new)
    if "ca_bundle" in reread:
        config = replace(config, ca_pem=read_ca_bundle(new.ca_bundle) if new.ca_bundle else None)
    if "cookies" in reread:
        config = replace(
            config, local_storage=read_cookie_file(new.cookies).local_storage if new.cookies else {}
        )
    # A run that is not in Redis yet has version 0.
    if run.version and (new.dedup, new.bloom_error_rate) != (old.dedup, old.bloom_error_rate):
        raise UsageError(
            f'the crawl "{run.name}" was started with --dedup {old.dedup} --bloom-error-rate '
            f"{old.bloom_error_rate:g}, which cannot change within a run; keep them, or add --new-run"
        )
    if run.version and set(new.item_key) != set(old.item_key):
        given = " ".join(f"--item-key {name}" for name in old.item_key) or "no --item-key"
        raise UsageError(
            f'the crawl "{run.name}" was started with {given}, which cannot change within a run; '
            "keep to that, or add --new-run"
        )
    if run.version and (set(new.ignore_param), new.sort_params) != (set(old.ignore_param), old.sort_params):
        raise UsageError(
            f'--ignore-param and --sort-params cannot change within a run of "{run.name}", '
            "since pages that it has fetched would come again; "
            "keep them as they were, or add --new-run"
        )
    return replace(run, config=config)


def check_parsers_remain(cluster: Cluster, run: Run, spider: Spider | None) -> None:
    """Refuse an edit of the spider that would fail the requests that are waiting."""
    if spider is None or spider.source.digest == run.config.spider.digest:
        return
    missing = [
        f'"{name}" ({pluralize(count, "request")})'
        for name, count in sorted(
            search.count_parsers(cluster.redis, run, cluster.blocks_of(run).read).items()
        )
        # A name in brackets stands for a sitemap or a file, which no parser gets.
        if not (name.startswith("(") or spider.has_parser(name))
    ]
    if missing:
        raise Conflict(
            f'{spider.source.name} lacks a parser that the crawl "{run.name}" still has requests for: '
            f"{', '.join(missing)}; keep the old name until the run has finished, "
            "or start over with `crawlery run --new-run`"
        )


def with_spider_reload(run: Run) -> Run:
    """Raise the counter that makes workers load the spider again."""
    return replace(run, config=replace(run.config, spider_reloads=run.config.spider_reloads + 1))


def save_run(cluster: Cluster, run: Run, *, start: bool) -> None:
    if not runs.put(cluster.redis, run, replaces=run.id, start=start):
        raise NotFound(f'the crawl "{run.name}" was deleted or started over')


def stop_run(cluster: Cluster, run: Run, reason: str | None = None) -> int:
    """Stop the run, and return how many tasks were revoked. A user who stops it gives no `reason`."""
    revoked = 0
    for tokens in runs.stop(cluster.redis, run, reason):
        cluster.broker.revoke(tokens)
        revoked += len(tokens)
    return revoked


def holds_up_schedule(status: Status) -> bool:
    """`stop` holds until `resume`. A run that stopped itself, or that a `run` command began, is given up."""
    return status.state == "stopped" and not (status.stop_reason or status.fields.has_unwritten_files)


def note_config(cluster: Cluster, run: Run, uses_default_start: bool | None = None) -> None:
    for hooks in run_hooks.of_all_features():
        hooks.note_config(run, lambda: cluster.store_of(run), uses_default_start)
