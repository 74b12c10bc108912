"""The commands for trying a selector or a parser on one page. They need no Redis."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from crawler.cli.flags import start_arguments, with_shared_flags
from crawler.cli.terminal import count, say, show
from crawler.errors import CrawleryError, PageError, UsageError
from crawler.options import Options

if TYPE_CHECKING:
    from crawler.model.request import Request
    from crawler.parsing.page import Page
    from crawler.spiders.spider import SpiderOutput

Source = Annotated[str, typer.Argument(metavar="URL_OR_FILE", help="A URL, or a page saved in a file.")]
FileUrl = Annotated[
    str | None,
    typer.Option("--url", metavar="URL", help="Where a saved page came from, for its relative links."),
]


@with_shared_flags
def parse(
    flags: dict[str, Any],
    source: Source,
    spider: Annotated[
        Path | None, typer.Argument(metavar="[SPIDER]", help="A .py spider or a .toml spec.")
    ] = None,
    parser: Annotated[
        str, typer.Option("--parser", metavar="NAME", help="The parser, or a spec's page type.")
    ] = "parse",
    arg: Annotated[
        list[str] | None, typer.Option("--arg", metavar="NAME=VALUE", help="An argument for the parser.")
    ] = None,
    css: Annotated[
        str | None, typer.Option("--css", metavar="SELECTOR", help="Only print the text of each match.")
    ] = None,
    url: FileUrl = None,
) -> None:
    """Show the items and requests that one page gives, or what a selector finds on it."""
    from crawler.cluster.plan import check_options
    from crawler.model.request import Request
    from crawler.spiders.loading import load_spider, site_spider

    if source.lower().endswith((".py", ".toml")) and "://" not in source:
        raise UsageError(f"the page comes first, then the spider: crawlery parse URL_OR_FILE {source}")
    loaded = load_spider(spider) if spider else site_spider()
    if css is None and not loaded.has_parser(parser):
        raise UsageError(
            f'{spider or "the built-in spider"} has no parser "{parser}"; name one with --parser'
        )
    arguments = start_arguments(arg)
    page = _load(source, url, check_options(loaded, flags))
    try:
        if css is not None:
            return _show_matches(page, css)
        return _show_output(
            loaded.parse(Request.restore(page.url, {"parser": parser, "arguments": arguments}), page)
        )
    except PageError as error:
        raise CrawleryError(f"{page.url}: {error}") from None


@with_shared_flags
def shell(flags: dict[str, Any], source: Source, url: FileUrl = None) -> None:
    """Open Python with `page` ready."""
    import code
    from contextlib import suppress

    from crawler.cluster.plan import check_options
    from crawler.model.request import Request
    from crawler.spiders.loading import site_spider

    options = check_options(site_spider(), flags)
    names = {
        "page": _load(source, url, options),
        "fetch": lambda other: _load(str(getattr(other, "url", other)), None, options),
        "Request": Request,
    }
    with suppress(ImportError):
        import readline
        import rlcompleter

        readline.set_completer(rlcompleter.Completer(names).complete)
        readline.parse_and_bind("tab: complete")
    banner = 'Try page.text("h1") or page.links(). fetch(url) gives another page, and Ctrl-D leaves.'
    code.interact(banner, local=names, exitmsg="")


def _load(source: str, url: str | None, options: Options) -> "Page":
    from dataclasses import replace
    from urllib.parse import quote

    from crawler.engine.one_page import fetch_page, read_file
    from crawler.model.urls import parse_url
    from crawler.parsing.page import Page
    from crawler.spiders.seeds import typed_seed

    path = Path(source)
    is_file_name = source.startswith((".", "/")) or ("/" not in source and path.suffix in (".html", ".htm"))
    if "://" not in source and (is_file_name or path.is_file()):
        response = read_file(
            path, parse_url(url or f"http://localhost/{quote(bytes(Path(path.name)))}"), options
        )
    else:
        # An error page is worth looking at whole.
        response = fetch_page(typed_seed(source), replace(options, parse_status=tuple(range(400, 600))))
        say(f"{response.url}: status {response.status}, {response.media_type}, {len(response.body):,} bytes")
    return Page(response, options, seed=response.url)


def _show_matches(page: "Page", css: str) -> None:
    matches = page.select(css)
    for element in matches:
        show(element.text() or element.html)
    say(f"{count(len(matches), 'element')} matched")
    if not matches:
        raise typer.Exit(1)


def _show_output(output: "SpiderOutput") -> None:
    say(count(len(output.items), "item"))
    for item in output.items:
        show(item)
    say(count(len(output.urls) + len(output.requests), "request"))
    for line in (*(f"GET {url}" for url in output.urls), *map(_describe, output.requests)):
        show(line)
    for url in output.declined:
        say(f"should_follow declined {url}")
    for name in output.files:
        say(f"A crawl would save the file {name}")
    for rule in output.withheld:
        say(f"The page says {rule}, which held some of its output back; --ignore-robots overrides that.")


def _describe(request: "Request") -> str:
    arguments = "".join(f", {name}={value!r}" for name, value in request.arguments.items())
    return f"{request.method} {request.url} -> {request.parser}(page{arguments})"
