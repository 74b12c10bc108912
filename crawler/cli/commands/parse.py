from typing import Any

from click import option

from crawler.cli import flags
from crawler.cli.exit_codes import EXIT_FAILED
from crawler.cli.flag_groups import parse_options
from crawler.cli.output import print_json, print_stderr, print_stdout
from crawler.service.queries import parse as service
from crawler.wording import pluralize


@flags.page_source
@flags.optional_spider
@option("--parser", default="parse", metavar="NAME", help="The parser, or a spec's page type.")
@option(
    "--arg",
    "arguments",
    multiple=True,
    callback=flags.to_arguments,
    metavar="NAME=VALUE",
    help="An argument for the parser.",
)
@option("--css", metavar="SELECTOR", help="Only print the text of each match.")
@flags.saved_page_url
@parse_options
def parse(options: dict[str, Any], arguments: dict[str, str], css: str | None, **given: Any) -> int:
    """SPIDER is a .py spider or a .toml spec. Without one, the built-in spider parses the page."""
    if css is None:
        _print_parsed(service.parse(arguments=arguments, **given, **options))
        return 0
    matches = service.select(css=css, **given, **options)
    for text in matches:
        print_stdout(text)
    print_stderr(f"{pluralize(len(matches), 'element')} matched")
    return 0 if matches else EXIT_FAILED


def _print_parsed(parsed: service.Parsed) -> None:
    print_stderr(pluralize(len(parsed.item_texts), "item"))
    for item in parsed.item_texts:
        print_json(item)
    if parsed.duplicate_items:
        print_stderr(f"--item-key left out {pluralize(parsed.duplicate_items, 'duplicate item')}")
    print_stderr(pluralize(len(parsed.urls) + len(parsed.requests), "request"))
    for url in parsed.urls:
        print_stdout(f"GET {url}")
    for request in parsed.requests:
        arguments = "".join(
            f", {name}={value!r}" for name, value in request.arguments.items() if name.isidentifier()
        )
        print_stdout(f"{request.method} {request.url} -> {request.parser}(page{arguments})")
    for url in parsed.declined:
        print_stderr(f"should_follow declined {url}")
    for url in parsed.downloads:
        print_stderr(f"A crawl would download {url}, and give the file's name in its place")
    for name in parsed.files:
        print_stderr(f"A crawl would save the file {name}")
