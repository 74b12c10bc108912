"""Making a crawl's definition of what a caller has sent, and showing a definition without its secrets."""

import json
import socket
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from crawler.errors import NotFound, UsageError, about_field
from crawler.model.delivery import Destination, Kind
from crawler.options import SECRET, Options
from crawler.service.callers.allowed_options import (
    FOR_ANY_KEY,
    FOR_THE_OPERATOR,
    checked_options,
    complete_options,
)
from crawler.service.callers.backend import Backend, has_browser
from crawler.service.callers.given_outputs import given_destinations
from crawler.service.callers.given_spiders import given_spec, offered_spider
from crawler.service.callers.keys import Caller
from crawler.service.callers.seed_urls import MAX_URLS, checked_seed, refuse_private
from crawler.service.definition import Checks, Definition
from crawler.service.outputs import needs_archive
from crawler.service.plan import make_plan
from crawler.service.saved_definition import SavedDefinition, Seeding, find_saved
from crawler.spiders.loading import site_spider
from crawler.spiders.seeds.typed_urls import typed_seed
from crawler.spiders.spec.page_types import SpecSpider
from crawler.spiders.spider import Spider, SpiderSource

HIDDEN = "[hidden]"
_MAX_ARGUMENT_LENGTH, _MAX_FILLED_LENGTH = 8000, 10_000_000


@dataclass(frozen=True)
class CrawlRequest:
    urls: Sequence[str] = field(default=(), repr=False)
    # The text of a spec, or the name of a spider that the server offers. With neither, the built-in spider.
    spec: str | None = None
    spider: str | None = None
    arguments: Mapping[str, str] = field(default_factory=dict, repr=False)
    options: Mapping[str, object] = field(default_factory=dict, repr=False)
    checks: Checks = field(default_factory=Checks)
    # The rest are as in `Definition`.
    ignore: Sequence[str] = ()
    outputs: Sequence[str] = field(default=(), repr=False)
    notify: Sequence[str] = field(default=(), repr=False)
    tells_changes: bool = False
    webhook_secret: str | None = field(default=None, repr=False)


def definition_for(backend: Backend, caller: Caller, name: str, request: CrawlRequest) -> SavedDefinition:
    """This refuses whatever would fail later, as far as that can be told without running a spider's code."""
    caller.require_writing()
    if request.outputs or request.notify:
        caller.require_operator("set outputs or notices")
    if request.spec is not None and request.spider is not None:
        raise UsageError('give either "spec" or "spider", but not both')
    if not (request.urls or request.spec or request.spider):
        raise UsageError('give "urls", a "spec" or the name of a "spider"')
    with about_field("arguments"):
        _check_arguments(request)
    options = checked_options(backend, caller, request.options, "options")
    if request.spider is None:
        spider = site_spider() if request.spec is None else given_spec(backend, caller, request.spec)
        saved = stored_definition(
            backend, caller, spider, Seeding([*request.urls], [], {**request.arguments}), options
        )
        spider_options = spider.options
    else:
        with about_field("spider"):
            saved, spider_options = _with_offered_spider(backend, caller, request, options)
    given = Definition(
        outputs=request.outputs,
        notify=request.notify,
        tells_changes=request.tells_changes,
        ignore=request.ignore,
        webhook_secret=request.webhook_secret,
    )
    destinations = given_destinations(backend, name, given)
    if any(map(needs_archive, request.outputs)) and not Options(**spider_options | saved.options).archive:
        raise UsageError('a WARC output is for archived responses; set the option "archive"')
    return replace(
        saved, checks=request.checks.to_json(), ignored_fields=[*request.ignore], destinations=destinations
    )


def stored_definition(
    backend: Backend, caller: Caller, spider: Spider, seeding: Seeding, checked: Mapping[str, Any]
) -> SavedDefinition:
    """For a spider that has no file. The caller's options must have been checked."""
    _check_urls(backend, seeding.urls)
    options = complete_options(backend, caller, checked, spider.options)
    # The plan is made only to check the seeds, so any name will do.
    given = Definition(arguments=seeding.arguments, options=options, name="unnamed", urls=seeding.urls)
    plan = make_plan(given, spider)
    with about_field("item_key"):
        _check_item_key(spider, plan.options)
    for count, seed in enumerate(plan.seeds, 1):
        refuse_private(backend, seed.url)
        _check_count(count)
    if plan.problems:
        raise UsageError(plan.problems[0])
    if backend.cluster.embedded and (
        plan.options.renders or plan.options.renders_when_needed or spider.needs_browser
    ):
        require_browser()
    return server_definition(spider.source, seeding, options)


def server_definition(
    source: SpiderSource, seeding: Seeding, options: dict[str, Any], folder: str | None = None
) -> SavedDefinition:
    """Only a spider that has a file has a `folder`."""
    return SavedDefinition(
        spider=source,
        spider_target=source.name if folder else None,
        seedings=[seeding],
        options=options,
        checks=Checks().to_json(),
        ignored_fields=[],
        destinations=[],
        host=socket.gethostname() if folder else "",
        folder=folder or "/",
        read_at=time.time(),
        is_from_server=True,
    )


def require_browser() -> None:
    if not has_browser():
        raise UsageError(
            "this needs a browser, and the server has none; `crawlery doctor` says what it lacks"
        )


def _with_offered_spider(
    backend: Backend, caller: Caller, request: CrawlRequest, checked: Mapping[str, Any]
) -> tuple[SavedDefinition, dict[str, Any]]:
    # The spider may have a login of its own, which goes to the hosts of its seeds.
    if request.urls:
        caller.require_operator("give URLs to a spider of the server's")
    _check_urls(backend, request.urls)
    offered = offered_spider(backend, caller, request.spider or "", request.arguments)
    seeding = Seeding([*request.urls], [], {**request.arguments})
    options = complete_options(backend, caller, checked, offered.options)
    return server_definition(offered.source, seeding, options, offered.folder), offered.options


def _check_item_key(spider: Spider, options: Options) -> None:
    """A run would be held back for a key that no item has."""
    if isinstance(spider, SpecSpider):
        for name in set(options.item_key) - set(spider.field_names):
            raise UsageError(f'the spec has no field "{name}"; it has {", ".join(spider.field_names)}')


def _check_arguments(request: CrawlRequest) -> None:
    """A spec's start URLs are filled in by this process, before their length can be checked."""
    longest = max(map(len, request.arguments.values()), default=0)
    if longest > _MAX_ARGUMENT_LENGTH or longest * (request.spec or "").count("{") > _MAX_FILLED_LENGTH:
        raise UsageError(
            f"an argument may have up to {_MAX_ARGUMENT_LENGTH:,} characters, "
            f"and a spec's start URLs up to {_MAX_FILLED_LENGTH:,} in all"
        )


def _check_urls(backend: Backend, urls: Sequence[str]) -> None:
    with about_field("urls"):
        _check_count(len(urls))
        for url in urls:
            checked_seed(backend, url)


def _check_count(count: int) -> None:
    if count > MAX_URLS:
        raise UsageError(f"a crawl may be given up to {MAX_URLS:,} URLs; `crawlery seed` takes any number")


@dataclass(frozen=True)
class ShownDefinition:
    """Any value that may be a secret is hidden."""

    name: str
    urls: list[str]
    spec: str | None
    spider: str | None
    arguments: dict[str, str]
    options: dict[str, Any]
    checks: dict[str, Any]
    ignore: list[str]
    outputs: list[str]
    notify: list[str]


def shown_definition(backend: Backend, name: str) -> ShownDefinition:
    if not (saved := find_saved(backend.cluster, name)[0]):
        raise NotFound(f'there is no crawl named "{name}" that has a definition')
    # A spec that came from a file may have secrets in it.
    is_given_spec = saved.spider.kind == "spec" and saved.is_from_server and not saved.spider_target
    options = {
        option: HIDDEN if option in SECRET else value
        for option, value in saved.options.items()
        if option in FOR_ANY_KEY + FOR_THE_OPERATOR
    }
    return ShownDefinition(
        name,
        [typed_seed(url).url for seeding in saved.seedings for url in seeding.urls],
        saved.spider.text if is_given_spec else None,
        None if is_given_spec else saved.spider.name or None,
        {argument: HIDDEN for seeding in saved.seedings for argument in seeding.arguments},
        options,
        json.loads(saved.checks),
        saved.ignored_fields,
        _shown(saved.destinations, are_notices=False),
        _shown(saved.destinations, are_notices=True),
    )


def _shown(destinations: Sequence[Destination], *, are_notices: bool) -> list[str]:
    return [one.shown for one in destinations if (one.kind == Kind.NOTICES) == are_notices]
