"""Making a crawl from the console's form, and editing one without ever showing its secrets."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from hashlib import sha256
from itertools import count

from crawler.errors import Conflict, NotFound, UsageError, about_field
from crawler.frontier.redis import jobs, runs
from crawler.model.delivery import Kind
from crawler.model.urls import host_of, origin_of
from crawler.options import SECRET
from crawler.service.callers import starting, steering
from crawler.service.callers.allowed_options import FOR_ANY_KEY
from crawler.service.callers.backend import Backend
from crawler.service.callers.defining import CrawlRequest
from crawler.service.callers.given_spiders import given_spec
from crawler.service.callers.keys import Caller
from crawler.service.callers.ownership import check_may_change, locked_for_change
from crawler.service.callers.seed_urls import checked_seed
from crawler.service.cron import next_time, zone_named
from crawler.service.defining import set_deliveries
from crawler.service.plan import check_name
from crawler.service.saved_definition import SavedDefinition, find_saved, save_standing, store_of_crawl
from crawler.spiders.seeds.typed_urls import typed_seed
from crawler.spiders.spec.page_types import SpecSpider
from crawler.store.browsing.runs import forget_change_totals
from crawler.store.callers import crawls
from crawler.store.jobs.definitions import schedule_of

SECRET_OPTIONS = tuple(name for name in FOR_ANY_KEY if name in SECRET)


@dataclass(frozen=True)
class Timing:
    # Without this, the crawl runs only when it is started.
    cron: str | None = None
    timezone: str = "UTC"
    keep: int | None = None


@dataclass(frozen=True)
class Edit:
    """What the form that edits a crawl says besides the new definition."""

    # As `version_of` gave it when the form was opened.
    version: str
    # Whether the saved passwords, headers and arguments stay.
    keeps_login: bool = False
    # The positions of the saved outputs and notices that stay.
    destinations: Collection[str] = ()


def version_of(saved: SavedDefinition) -> str:
    """A value that changes with each edit. The form carries it, so it is made of nothing secret."""
    return sha256(ascii((saved.read_at, saved.spider.digest, saved.ignored_fields)).encode()).hexdigest()[:16]


def is_of_another_key(backend: Backend, caller: Caller, name: str) -> bool:
    row = crawls.find(backend.store, name)
    return bool(row and row.owner not in (None, caller.id))


def can_be_edited(saved: SavedDefinition | None) -> bool:
    """A command's definition may have files and options that no caller can give."""
    return bool(saved and saved.is_from_server and saved.spider.kind != "firecrawl")


def has_secrets(saved: SavedDefinition) -> bool:
    has_password_in_url = any(typed_seed(url).credentials for one in saved.seedings for url in one.urls)
    has_arguments = any(seeding.arguments for seeding in saved.seedings)
    return has_password_in_url or has_arguments or any(name in saved.options for name in SECRET_OPTIONS)


def create(
    backend: Backend, caller: Caller, name: str | None, request: CrawlRequest, timing: Timing, *, starts: bool
) -> str:
    """Returns the crawl's name. Unlike the API's call, this never replaces a crawl."""
    caller.require_writing()
    name = name or _free_name(backend, request)
    with about_field("name"):
        check_name(name, "the name")
        if _is_taken(backend, name):
            raise Conflict(f'there is a crawl named "{name}" already; choose another name')
    _save(backend, caller, name, request, timing, starts=starts)
    return name


def change(
    backend: Backend,
    caller: Caller,
    name: str,
    request: CrawlRequest,
    timing: Timing,
    edit: Edit,
    *,
    starts: bool,
) -> None:
    _save(
        backend, caller, name, with_saved_secrets(backend, caller, name, request, edit), timing, starts=starts
    )


def _save(
    backend: Backend, caller: Caller, name: str, request: CrawlRequest, timing: Timing, *, starts: bool
) -> None:
    _check_timing(backend, timing)
    if starts:
        starting.define_and_start(backend, caller, name, request, None)
    else:
        starting.define(backend, caller, name, request)
    set_timing(backend, caller, name, timing)


def set_timing(backend: Backend, caller: Caller, name: str, timing: Timing) -> None:
    check_may_change(backend, caller, name)
    _check_timing(backend, timing)
    with about_field("cron"):
        if timing.cron:
            steering.schedule(
                backend, caller, name, timing.cron, timezone=timing.timezone, keep=timing.keep or 0
            )
        elif (store := store_of_crawl(backend.cluster, name)) and schedule_of(store, name):
            steering.unschedule(backend, caller, name)


def _check_timing(backend: Backend, timing: Timing) -> None:
    if timing.cron:
        with about_field("timezone"):
            zone_named(timing.timezone)
        with about_field("cron"):
            next_time(timing.cron, timing.timezone, backend.store.database.now())
        with about_field("keep"):
            if timing.keep is not None and not 1 <= timing.keep <= 10**6:
                raise UsageError("the number of runs to keep must be from 1 to 1,000,000")


def _free_name(backend: Backend, request: CrawlRequest) -> str:
    with about_field("urls"):
        site = (
            host_of(checked_seed(backend, request.urls[0]).url).removeprefix("www.") if request.urls else ""
        )
    stem = (
        re.sub(r"[^\w.]+", "-", (request.spider or "").rpartition(".")[0] or site).strip("-.")[:60] or "crawl"
    )
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if not _is_taken(backend, name))


def _is_taken(backend: Backend, name: str) -> bool:
    cluster = backend.cluster
    return bool(runs.find(cluster.redis, name) or backend.store.runs(name) or find_saved(cluster, name)[0])


def with_saved_secrets(
    backend: Backend, caller: Caller, name: str, request: CrawlRequest, edit: Edit
) -> CrawlRequest:
    check_may_change(backend, caller, name)
    saved, _ = find_saved(backend.cluster, name)
    if not (saved and can_be_edited(saved)):
        raise Conflict(
            f'"{name}" was not defined in the console or through its API, so it cannot be edited here'
        )
    if edit.version != version_of(saved):
        raise Conflict("the crawl has been changed since this form was opened; open it again")
    staying = [one for position, one in enumerate(saved.destinations) if str(position) in edit.destinations]
    saved_secret = next(filter(None, (one.secret for one in saved.destinations)), None)
    request = replace(
        request,
        outputs=[*(one.target for one in staying if one.kind != Kind.NOTICES), *request.outputs],
        notify=[*(one.target for one in staying if one.kind == Kind.NOTICES), *request.notify],
        webhook_secret=request.webhook_secret or saved_secret,
    )
    return (
        _with_saved_login(backend, caller, saved, request)
        if edit.keeps_login and has_secrets(saved)
        else request
    )


def _with_saved_login(
    backend: Backend, caller: Caller, saved: SavedDefinition, request: CrawlRequest
) -> CrawlRequest:
    """What is given anew replaces what was saved under the same name."""
    [seeding] = saved.seedings
    options = {name: saved.options[name] for name in SECRET_OPTIONS if name in saved.options} | {
        **request.options
    }
    headers = [*saved.options.get("header", ()), *_texts(request.options.get("header"))]
    if by_name := {header.partition(":")[0].strip().lower(): header for header in headers}:
        options["header"] = [*by_name.values()]
    with about_field("urls"):
        as_typed = {typed_seed(url).url: url for url in seeding.urls if typed_seed(url).credentials}
        urls = [
            url if (seed := checked_seed(backend, url)).credentials else as_typed.get(seed.url, url)
            for url in request.urls
        ]
    new = replace(request, urls=urls, options=options, arguments=seeding.arguments | {**request.arguments})

    # Otherwise whoever may edit the crawl could have its secrets sent to a site of their own.
    spec = saved.spider.text if saved.spider.kind == "spec" and not saved.spider_target else None
    old = CrawlRequest(seeding.urls, spec, saved.spider_target, seeding.arguments, saved.options)
    with about_field("keep_login"):
        if not _recipients(backend, caller, new) <= _recipients(backend, caller, old):
            raise UsageError(
                "the saved login is for another site or other arguments; untick it, and enter it anew"
            )
    return new


def _texts(value: object) -> list[str]:
    return [str(one) for one in value] if isinstance(value, list | tuple) else []


def _recipients(backend: Backend, caller: Caller, request: CrawlRequest) -> set[tuple[str, object]]:
    """All that decides who gets a crawl's secrets, each with its kind."""
    spec = None if request.spec is None else given_spec(backend, caller, request.spec)
    urls = [typed_seed(url).url for url in request.urls]
    # An argument may name a host, or be a secret itself, so the start URLs that it goes into must stay too.
    recipients: set[tuple[str, object]] = {("argument", pair) for pair in request.arguments.items()}
    if isinstance(spec, SpecSpider) and request.arguments:
        recipients |= {("start", template) for template in spec.start_templates}
    elif spec and not urls:
        urls = [seed.url for seed in spec.start({})]
    options = {**(spec.options if spec else {}), **request.options}
    recipients |= {("origin", origin_of(url)) for url in urls}
    recipients |= {("login page", options.get("login_url")), ("spider", request.spider)}
    return {(kind, value) for kind, value in recipients if value}


def set_ignored(backend: Backend, caller: Caller, name: str, field: str, *, is_ignored: bool) -> None:
    """Whether a difference in this field counts as a change, in comparisons and in notices."""
    cluster = backend.cluster
    with locked_for_change(backend, caller, name):
        (saved, is_standing), store = find_saved(cluster, name), store_of_crawl(cluster, name)
        if not (saved and store):
            raise NotFound(f'"{name}" has no definition any more; run its command once more')
        fields = [one for one in saved.ignored_fields if one != field] + [field] * is_ignored
        destinations = [
            replace(one, ignored_fields=fields) if one.kind == Kind.NOTICES else one
            for one in saved.destinations
        ]
        saved = replace(saved, ignored_fields=fields, destinations=destinations)
        if is_standing:
            save_standing(cluster, store, name, saved)
            next_run = max((run.number for run in store.runs(name)), default=0) + 1
            set_deliveries(cluster, store, name, destinations, next_run)
        else:
            jobs.set_definition(cluster.redis, name, saved.to_json())
        forget_change_totals(store, name)
