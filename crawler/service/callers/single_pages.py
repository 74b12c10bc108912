"""The calls that fetch a few pages and keep no crawl: `parse`, `learn`, reading a page and mapping a site."""

from collections.abc import Mapping, Sequence
from typing import Any

from crawler.errors import UsageError
from crawler.service.callers.allowed_options import checked_options, complete_options
from crawler.service.callers.backend import Backend
from crawler.service.callers.defining import require_browser
from crawler.service.callers.given_spiders import given_spec
from crawler.service.callers.keys import Caller
from crawler.service.callers.seed_urls import checked_seed
from crawler.service.commands.learn import LearnedSpec, learn_with
from crawler.service.queries.parse import Parsed, parse_with
from crawler.service.scraping.polite_loader import FetchLimits, PoliteLoader
from crawler.spiders.spider import Spider

MAX_PAGES_TO_LEARN_FROM, MAX_EXAMPLES = 10, 200
_LEARNING_SECONDS = 120


def loader_for(
    backend: Backend,
    caller: Caller,
    urls: Sequence[str],
    spider: Spider | None,
    checked: Mapping[str, Any],
    limits: FetchLimits,
) -> PoliteLoader:
    caller.require_writing()
    for url in urls:
        checked_seed(backend, url)
    options = complete_options(backend, caller, checked, spider.options if spider else {})
    loader = PoliteLoader(backend.scraper, spider, options, limits)
    if loader.options.renders or loader.spider.needs_browser or checked.get("render"):
        require_browser()
    return loader


def parse(
    backend: Backend,
    caller: Caller,
    url: str,
    *,
    spec: str | None,
    parser: str,
    arguments: Mapping[str, object],
    options: Mapping[str, object],
) -> Parsed:
    caller.require_writing()
    checked = checked_options(backend, caller, options, "options")
    spider = None if spec is None else given_spec(backend, caller, spec)
    return parse_with(
        loader_for(backend, caller, [url], spider, checked, FetchLimits()), url, parser, arguments
    )


def learn(
    backend: Backend,
    caller: Caller,
    urls: Sequence[str],
    examples: Mapping[str, Sequence[str]],
    options: Mapping[str, object],
) -> LearnedSpec:
    if not 1 <= len(urls) <= MAX_PAGES_TO_LEARN_FROM:
        raise UsageError(f"give from 1 to {MAX_PAGES_TO_LEARN_FROM} URLs to learn from")
    check_examples(examples)
    checked = checked_options(backend, caller, options, "options")
    loader = loader_for(backend, caller, urls, None, checked, FetchLimits(_LEARNING_SECONDS))
    return learn_with(loader, [*urls], {name: [*some] for name, some in examples.items()}, checked)


def check_examples(examples: Mapping[str, Sequence[str]]) -> None:
    values = [value for some in examples.values() for value in some]
    if len(values) > MAX_EXAMPLES or not all([*examples, *examples.values(), *map(str.strip, values)]):
        raise UsageError(
            f"each field needs a name and a value on the page, up to {MAX_EXAMPLES} values in all"
        )
