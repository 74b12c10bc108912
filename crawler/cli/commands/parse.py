from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from crawler.cli.exit_codes import EXIT_FAILED
from crawler.cli.flags import PageSource, SavedPageUrl, parse_arg_flags
from crawler.cli.output import print_json, print_stderr, print_stdout, print_warnings
from crawler.cli.page_loading import PageLoader
from crawler.cluster.plan import check_options
from crawler.errors import CrawleryError, PageError, UsageError
from crawler.model.file_links import file_urls
from crawler.model.request import Request
from crawler.parsing.page import Page
from crawler.spiders.items import one_for_each_key
from crawler.spiders.loading import is_spider, load_spider, site_spider
from crawler.spiders.spider import SpiderOutput, unused_options
from crawler.wording import pluralize


def parse(
    flags: dict[str, Any],
    source: PageSource,
    spider: Annotated[Path | None, Argument(metavar="[SPIDER]", help="A .py spider or a .toml spec.")] = None,
    parser: Annotated[
        str, Option("--parser", metavar="NAME", help="The parser, or a spec's page type.")
    ] = "parse",
    arg: Annotated[
        list[str] | None, Option("--arg", metavar="NAME=VALUE", help="An argument for the parser.")
    ] = None,
    css: Annotated[
        str | None, Option("--css", metavar="SELECTOR", help="Only print the text of each match.")
    ] = None,
    url: SavedPageUrl = None,
) -> int:
    if is_spider(source):
        raise UsageError(f"the page comes first, then the spider: crawlery parse URL_OR_FILE {source}")
    loaded_spider = load_spider(spider) if spider else site_spider()
    if css is None and not loaded_spider.has_parser(parser):
        raise UsageError(
            f'{spider or "the built-in spider"} has no parser "{parser}"; name one with --parser'
        )
    arguments = parse_arg_flags(arg)
    options = check_options(loaded_spider, flags)
    if css is None:
        print_warnings(*unused_options(loaded_spider.source, options))
    elif "content" in flags:
        print_warnings("--content has no effect with --css, which prints no items")
    page = PageLoader(options, loaded_spider.hooks).load(source, url, loaded_spider.settings_of(parser))
    try:
        if css is not None:
            return _print_matches(page, css)
        request = Request.restore(page.url, {"parser": parser, "arguments": arguments})
        _print_spider_output(loaded_spider.parse(request, page))
    except PageError as error:
        raise CrawleryError(f"{page.url}: {error}") from None
    return 0


def _print_matches(page: Page, css: str) -> int:
    matches = page.select(css)
    for element in matches:
        print_stdout(element.text() or element.html)
    print_stderr(f"{pluralize(len(matches), 'element')} matched")
    return 0 if matches else EXIT_FAILED


def _print_spider_output(output: SpiderOutput) -> None:
    items = one_for_each_key(output.items)
    print_stderr(pluralize(len(items), "item"))
    for item in items:
        print_json(item)
    if duplicates := len(output.items) - len(items):
        print_stderr(f"--item-key left out {pluralize(duplicates, 'duplicate item')}")
    print_stderr(pluralize(len(output.urls) + len(output.requests), "request"))
    for url in output.urls:
        print_stdout(f"GET {url}")
    for request in output.requests:
        arguments = "".join(
            f", {name}={value!r}" for name, value in request.arguments.items() if name.isidentifier()
        )
        print_stdout(f"{request.method} {request.url} -> {request.parser}(page{arguments})")
    for url in output.declined:
        print_stderr(f"should_follow declined {url}")
    for url in file_urls(items).values():
        print_stderr(f"A crawl would download {url}, and give the file's name in its place")
    for name in output.files:
        print_stderr(f"A crawl would save the file {name}")
