"""Loads the spider and the seeds that a definition names, and reports mistakes before it starts."""

import logging
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import chain
from pathlib import Path
from typing import Any

from crawler.errors import CrawleryError, UsageError
from crawler.frontier.discovery import allowed_domains
from crawler.http.cookie_files import read_cookie_file
from crawler.http.proxies import Proxies
from crawler.model.cookie import Cookie
from crawler.model.parsers import DEFAULT_PARSER
from crawler.model.queued_request import queue_for
from crawler.model.request import Request
from crawler.model.urls import host_of
from crawler.options import Options
from crawler.service.definition import Checks, Definition
from crawler.spiders.adapters import split_named_target
from crawler.spiders.loading import is_spider, load_spider, site_spider
from crawler.spiders.seeds.lengths import within_length
from crawler.spiders.seeds.lists import read_seeds
from crawler.spiders.seeds.typed_urls import typed_seed
from crawler.spiders.spider import Spider, SpiderSource, unused_options

log = logging.getLogger(__name__)

_CRAWL_NAME = re.compile(r"\w[\w.+-]{0,99}")
# None of these extensions is a top-level domain, so a target that ends in one cannot be a host.
_OUTPUT_EXTENSIONS = "csv|jsonl?|gz|parquet|sqlite|warc|xlsx"
_OUTPUT_NAME = re.compile(rf".+\.({_OUTPUT_EXTENSIONS})", re.IGNORECASE)
_FILE_NAME = re.compile(rf"[^/]+\.({_OUTPUT_EXTENSIONS}|txt|tsv|xls|xml|html?|ya?ml)", re.IGNORECASE)


@dataclass
class Plan:
    name: str
    # A hash of the targets, so that repeating a command completes a seeding that was interrupted.
    seeding_id: str
    spider: Spider
    given_options: dict[str, Any]
    # The spider's options, overridden by the flags.
    options: Options
    seeds: Iterator[Request]
    cookies: Sequence[Cookie]
    # Messages about the seeds that were refused. The list grows as `seeds` is read.
    problems: list[str]
    # Whether all seeds come from the spider's `start`, called without arguments.
    uses_default_start: bool
    checks: Checks
    # See `RunConfig`.
    start_digest: str | None


def make_plan(
    definition: Definition,
    spider: Spider | None = None,
    *,
    load: Callable[[str, Mapping[str, str]], Spider] = load_spider,
    completed: Callable[[str], Definition] | None = None,
) -> Plan:
    """Seed URLs replace the spider's `start`, unless it gets arguments. A given `spider` has no file.

    Given the crawl's name, `completed` returns the definition with the options and checks that it keeps.
    """
    targets, seed_files, name = definition.targets, definition.seed_files, definition.name
    arguments, given_options = dict(definition.arguments), definition.options
    if name is not None:
        check_name(name)
    spider_files = [target for target in targets if is_spider(target)]
    if len(spider_files) > 1:
        raise UsageError(
            f"a crawl has one spider, but both {spider_files[0]} and {spider_files[1]} were given"
        )
    url_seeds = [_seed_from_target(target) for target in targets if target not in spider_files]
    url_seeds += map(typed_seed, definition.urls)
    if not (spider_files or url_seeds or seed_files or (spider and spider.has_start)):
        raise UsageError("give a URL, a spider file or --seeds FILE, as in: crawlery run https://example.com")

    if spider and spider_files:
        raise UsageError(f"give either a parse function or the spider {spider_files[0]}, but not both")
    spider = spider or (load(spider_files[0], arguments) if spider_files else site_spider())
    options = check_options(spider, given_options)
    paths = [os.path.relpath(path) if path != "-" else path for path in (*spider_files, *seed_files)]
    usable_seeds = list(within_length(url_seeds, options.max_url_length, []))
    urls = sorted(seed.routed(queue_for(seed, options) == "render").url for seed in usable_seeds)
    digest = sha256(ascii((sorted(paths), urls, sorted(arguments.items()))).encode()).hexdigest()
    # A site's products are other items than its pages, and a run of one would look broken beside the other.
    kind = f"-{options.extract}s" if options.extract else ""
    name = name or _default_name(paths, usable_seeds or url_seeds, arguments, digest) + kind
    if completed and (definition := completed(name)).options != given_options:
        options = check_options(spider, given_options := definition.options)

    has_urls = bool(url_seeds or seed_files)
    if (has_urls or options.sitemaps) and not spider.has_parser(DEFAULT_PARSER):
        raise CrawleryError(
            f"{spider_files[0]} needs a function parse(page) for seed URLs and sitemaps' pages"
        )
    problems: list[str] = []
    longest = options.max_url_length
    url_seeds = list(within_length(url_seeds, longest, problems))
    file_seeds = [read_seeds(source, problems, longest) for source in seed_files]
    spider_seeds = within_length(
        spider.start(arguments) if arguments or not has_urls else (), longest, problems
    )
    given_seeds: Iterator[Request] = chain(url_seeds, *file_seeds)
    if settings := spider.settings_of(DEFAULT_PARSER):
        given_seeds = (seed.replace(**settings) for seed in given_seeds)
    seeds = chain(spider_seeds, given_seeds)
    if (first := next(seeds, None)) is None:
        if seed_files:
            cause = f"{', '.join(seed_files)} lists no URL"
        else:
            cause = "every seed is too long" if problems else f"{spider_files[0]} has no start URLs"
        raise CrawleryError("\n".join([f"there is nothing to crawl: {cause}", *problems]))

    cookies = read_cookie_file(options.cookies).cookies if options.cookies else ()
    uses_default_start = not (has_urls or arguments)
    seeds = chain([first], seeds)
    return Plan(
        *(name, digest[:16], spider, given_options, options, seeds, cookies, problems),
        uses_default_start=uses_default_start,
        checks=definition.checks,
        start_digest=None if seed_files else f"{digest[:8]} {spider.source.digest[:8]}",
    )


def check_name(name: str, label: str = "--name") -> None:
    if not (isinstance(name, str) and _CRAWL_NAME.fullmatch(name)):
        raise UsageError(f'{label} is "{name}", but must be up to 100 letters, digits, ".", "-" and "_"')


def is_same_command(start_digest: str | None, other: str | None) -> bool:
    """Whether two runs were begun with the same targets and arguments, even if the spider has been edited."""
    return bool(start_digest and other and start_digest.split()[0] == other.split()[0])


def check_options(spider: Spider, given_options: dict[str, Any]) -> Options:
    """Merge the spider's options with the flags, and raise an error if they do not work together."""
    options = Options(**spider.options | given_options)
    if "bloom_error_rate" in given_options and options.dedup != "bloom":
        raise UsageError("--bloom-error-rate is for a Bloom filter; add --dedup bloom")
    _check_login(spider, options)
    spider.check(options)
    allowed_domains(options)
    Proxies(options)
    return options


def _check_login(spider: Spider, options: Options) -> None:
    if options.login_url and not options.login:
        raise UsageError("--login-url needs the name and the password to log in with, as --login")
    if options.login and not options.login_url:
        raise UsageError("--login needs the page that has the site's login form, as --login-url")
    if options.login and options.ignore_cookies:
        raise UsageError("a site keeps a login in its cookies, so --login cannot go with --ignore-cookies")
    if options.login and (spider.hooks.on_session or spider.source.kind not in ("site", "spec", "python")):
        raise UsageError(f"{spider.source.name} must log in by itself; leave out --login")


def warn_of_unused_options(source: SpiderSource, options: Options) -> None:
    for warning in unused_options(source, options):
        log.warning("%s", warning)


def _seed_from_target(target: str) -> Request:
    # Many file names look like hosts. Folders are not refused, since a mirror is named after its host.
    if target == "-" or os.path.isfile(target) or _FILE_NAME.fullmatch(target):
        advice = f"for a list of URLs, use --seeds {target}"
        if _OUTPUT_NAME.fullmatch(target):
            advice += f"; to write the items there, use -o {target}"
        raise UsageError(f'"{target}" is not a URL, a .py spider or a .toml spec; {advice}')
    return typed_seed(target)


def _default_name(paths: list[str], url_seeds: list[Request], arguments: dict[str, str], digest: str) -> str:
    """A site's home page or a spider in this folder gets a plain name. Any other name ends in a hash."""
    paths = [f"{named[1]}.py" if (named := split_named_target(path)) else path for path in paths]
    stem = Path(paths[0]).stem if paths else host_of(min(seed.url for seed in url_seeds))
    readable = re.sub(r"[^\w.]+", "-", stem).strip("-.")[:60] or ("stdin" if stem == "-" else "crawl")
    is_in_this_folder = paths in ([f"{readable}.py"], [f"{readable}.toml"])
    is_plain = is_in_this_folder if paths else url_seeds[0].url == f"https://{readable}/"
    if is_plain and len(paths) + len(url_seeds) == 1 and not arguments:
        return readable
    return f"{readable}-{digest[:6]}"
