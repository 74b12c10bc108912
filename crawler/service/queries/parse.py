"""Trying a spider without a crawl."""

import json
import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from crawler.errors import CrawleryError, PageError, UsageError
from crawler.model.file_links import file_urls
from crawler.model.request import Request
from crawler.parsing.page import Page
from crawler.service.definition import Text, with_secrets
from crawler.service.plan import check_options, warn_of_unused_options
from crawler.service.single_page import PageFailed, PageLoader
from crawler.spiders.items import one_for_each_key
from crawler.spiders.loading import is_spider, load_spider
from crawler.spiders.seeds.typed_urls import typed_seed
from crawler.spiders.spider import Finding, SpiderOutput

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Parsed:
    # The items as they would be stored, and how many others --item-key has left out.
    item_texts: list[str]
    duplicate_items: int
    # The plain links that the built-in spider follows, and any other spider's requests.
    urls: list[str]
    requests: list[Request]
    # The URLs that should_follow declined, those that a crawl would download, and the files it would save.
    declined: list[str]
    downloads: list[str]
    files: list[str]

    @property
    def items(self) -> list[dict[str, Any]]:
        return list(map(json.loads, self.item_texts))


@dataclass(frozen=True)
class Checked:
    spider: str
    is_supported: bool
    findings: list[Finding]


def parse(
    source: Text,
    spider: Text | None = None,
    *,
    parser: str = "parse",
    arguments: Mapping[str, object] | None = None,
    url: str | None = None,
    **options: Any,
) -> Parsed:
    """What a spider makes of one page, which is a URL or a saved file."""
    return parse_with(_loader(source, spider, options), str(source), parser, arguments or {}, url)


def parse_with(
    loader: PageLoader, source: str, parser: str, arguments: Mapping[str, object], url: str | None = None
) -> Parsed:
    spider = loader.spider

    def output_of(page: Page) -> SpiderOutput:
        try:
            return spider.parse(Request.restore(page.url, {"parser": parser, "arguments": arguments}), page)
        except PageError as error:
            raise PageFailed(f"{page.url}: {error}", error) from None

    if not spider.has_parser(parser):
        name = spider.source.name or "the built-in spider"
        raise UsageError(f'{name} has no parser "{parser}"; name one with --parser')
    warn_of_unused_options(spider.source, loader.options)
    output = output_of(page := loader.load(source, url, spider.settings_of(parser)))
    if (
        loader.options.renders_when_needed
        and spider.looks_for_values(loader.options)
        and not loader.is_file(source)
    ):
        seed = typed_seed(source).replace(**spider.settings_of(parser))
        if rendered := loader.rendered_if_needed(seed, page, output):
            output = output_of(rendered)
    items = one_for_each_key(output.items)
    left_out, downloads = len(output.items) - len(items), list(file_urls(items).values())
    return Parsed(
        items, left_out, output.urls, output.requests, output.declined, downloads, list(output.files)
    )


def select(
    source: Text,
    css: str,
    spider: Text | None = None,
    *,
    parser: str = "parse",
    url: str | None = None,
    **options: Any,
) -> list[str]:
    """The text of each match on one page, or its HTML if it has no text."""
    loader = _loader(source, spider, options)
    if "content" in options:
        log.warning("--content has no effect with --css, which prints no items")
    page = loader.load(str(source), url, loader.spider.settings_of(parser))
    try:
        return [element.text() or element.html for element in page.select(css)]
    except PageError as error:
        raise CrawleryError(f"{page.url}: {error}") from None


def _loader(source: Text, spider: Text | None, options: dict[str, Any]) -> PageLoader:
    if is_spider(str(source)):
        raise UsageError(f"the page comes first, then the spider: crawlery parse URL_OR_FILE {source}")
    return PageLoader(str(spider) if spider else None, with_secrets(options))


def check(spider: Text, arguments: Mapping[str, str] | None = None) -> Checked:
    """Load a spider, and say which of its settings are honoured, mapped or unsupported."""
    loaded = load_spider(str(spider), arguments)
    findings = sorted(loaded.findings(), key=lambda finding: finding.verdict)
    is_supported = all(finding.verdict != "unsupported" for finding in findings)
    if is_supported:
        check_options(loaded, {})
    return Checked(loaded.source.name, is_supported, findings)
