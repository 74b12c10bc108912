"""From what a user typed to a crawl that is ready to start. Every mistake that can be found early is."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import chain
from pathlib import Path
from typing import Any

from crawler.errors import CrawleryError, UsageError
from crawler.frontier.discovery import allowed_domains
from crawler.http.cookies import read_cookie_file
from crawler.http.proxies import Proxies
from crawler.model.cookie import Cookie
from crawler.model.parsers import DEFAULT_PARSER
from crawler.model.request import Request
from crawler.model.urls import host_of
from crawler.options import Options
from crawler.spiders.loading import load_spider, site_spider
from crawler.spiders.seeds import Seed, read_seeds, typed_seed
from crawler.spiders.spider import Spider

_NAME = re.compile(r"\w[\w.+-]{0,99}")
# None of these endings is a top-level domain.
_OUTPUTS = "csv|jsonl?|gz|parquet|sqlite"
_OUTPUT_NAME = re.compile(rf".+\.({_OUTPUTS})", re.IGNORECASE)
_FILE_NAME = re.compile(rf"[^/]+\.({_OUTPUTS}|txt|tsv|xlsx?|xml|html?|ya?ml)", re.IGNORECASE)


@dataclass
class Plan:
    name: str
    # Stands for the targets, so that the same command can complete a seeding that was cut short.
    seeder: str
    spider: Spider
    flags: dict[str, Any]
    seeds: Iterator[Request]
    cookies: Sequence[Cookie] = ()
    # Bad lines of seed lists; it fills as the seeds are read.
    problems: list[str] = field(default_factory=list)
    # All seeds come from the spider's start, with no arguments.
    own_start: bool = False


def make_plan(
    targets: Sequence[str],
    flags: dict[str, Any],
    *,
    seed_files: Sequence[str] = (),
    arguments: Mapping[str, str] | None = None,
    name: str | None = None,
) -> Plan:
    """`flags` are checked options. URLs take the place of a spider's start, unless it is given arguments."""
    arguments = dict(arguments or {})
    if name is not None and not (isinstance(name, str) and _NAME.fullmatch(name)):
        raise UsageError(f'--name is "{name}", but must be up to 100 letters, digits, ".", "-" and "_"')
    files = [target for target in targets if _is_spider(target)]
    if len(files) > 1:
        raise UsageError(f"a crawl has one spider, but both {files[0]} and {files[1]} were given")
    typed = [_typed(target) for target in targets if target not in files]
    if not (files or typed or seed_files):
        raise UsageError("give a URL, a spider file or --seeds FILE, as in: crawlery run https://example.com")

    spider = load_spider(Path(files[0])) if files else site_spider()
    options = check_options(spider, flags)
    has_urls = bool(typed or seed_files)
    if (has_urls or options.sitemaps) and not spider.has_parser(DEFAULT_PARSER):
        raise CrawleryError(f"{files[0]} needs a function parse(page) for seed URLs and sitemaps' pages")
    problems: list[str] = []
    listed = [read_seeds(source, problems) for source in seed_files]
    started = spider.start(arguments) if arguments or not has_urls else iter(())
    seeds = chain(started, map(_request, chain(typed, *listed)))
    if (first := next(seeds, None)) is None:
        cause = f"{', '.join(seed_files)} lists no URL" if seed_files else f"{files[0]} has no start URLs"
        raise CrawleryError("\n".join([f"there is nothing to crawl: {cause}", *problems]))

    paths = [os.path.relpath(path) if path != "-" else path for path in (*files, *seed_files)]
    identity = ascii((sorted(paths), sorted(seed.url for seed in typed), sorted(arguments.items())))
    digest = sha256(identity.encode()).hexdigest()
    cookies = read_cookie_file(options.cookies) if options.cookies else ()
    name = name or _default_name(paths, typed, arguments, digest)
    own_start = not (has_urls or arguments)
    return Plan(name, digest[:16], spider, flags, chain([first], seeds), cookies, problems, own_start)


def check_options(spider: Spider, flags: dict[str, Any]) -> Options:
    options = Options(**spider.options | flags)
    if "bloom_error_rate" in flags and options.dedup != "bloom":
        raise UsageError("--bloom-error-rate is for a Bloom filter; add --dedup bloom")
    spider.check(options)
    allowed_domains(options)
    Proxies(options)
    return options


def _is_spider(target: str) -> bool:
    return "://" not in target and target.lower().endswith((".py", ".toml"))


def _typed(target: str) -> Seed:
    # Many file names would pass for a host, and a folder that mirrors a site has its name.
    if target == "-" or os.path.isfile(target) or _FILE_NAME.fullmatch(target):
        advice = f"for a list of URLs, use --seeds {target}"
        if _OUTPUT_NAME.fullmatch(target):
            advice += f"; to write the items there, use -o {target}"
        raise UsageError(f'"{target}" is not a URL, a .py spider or a .toml spec; {advice}')
    return typed_seed(target)


def _request(seed: Seed) -> Request:
    request = Request.restore(seed.url, {"bare": True} if seed.scheme_was_guessed else {})
    return request.replace(credentials=seed.credentials) if seed.credentials else request


def _default_name(paths: list[str], typed: list[Seed], arguments: dict[str, str], digest: str) -> str:
    """A site's home page and a spider in this folder get plain names; all else ends in a hash."""
    stem = Path(paths[0]).stem if paths else host_of(min(seed.url for seed in typed))
    readable = re.sub(r"[^\w.]+", "-", stem).strip("-.")[:60] or ("stdin" if stem == "-" else "crawl")
    plain = paths == [f"{readable}.py"] if paths else typed[0].url == f"https://{readable}/"
    return (
        readable if plain and len(paths) + len(typed) == 1 and not arguments else f"{readable}-{digest[:6]}"
    )
