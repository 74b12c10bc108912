from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text
from typer import Option

from crawler.cli.flags import PageSource, SavedPageUrl
from crawler.cli.output import print_stderr, print_stdout, print_warnings
from crawler.cli.page_loading import PageLoader
from crawler.cli.spec_saving import save_spec
from crawler.cluster.plan import check_options
from crawler.errors import CrawleryError, PageError, UsageError
from crawler.learning import learn as learning
from crawler.learning.search.scope import Scope
from crawler.learning.spec_files import spec_for
from crawler.options import SECRET, flag
from crawler.spiders.hooks import NO_HOOKS
from crawler.spiders.loading import site_spider
from crawler.wording import one_line, pluralize, printable

_ROWS_SHOWN, _MAX_CELL = 10, 200


def learn(
    flags: dict[str, Any],
    source: PageSource,
    field: Annotated[
        list[str] | None,
        Option(
            "--field",
            metavar="NAME=VALUE",
            help="A value as the page shows it. Repeat a name for a list, or all names for rows.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="The .toml spec to write. Default: stdout."),
    ] = None,
    url: SavedPageUrl = None,
) -> None:
    examples = _examples(field or [])
    if output and output.suffix.lower() != ".toml":
        raise UsageError(f"a spec's name must end in .toml, and {output} does not")
    page = PageLoader(check_options(site_spider(), flags), NO_HOOKS).load(source, url)
    if page.status >= 300 or not page.is_html:
        raise CrawleryError(
            f"{page.url} is not a web page to learn from: status {page.status}, {page.media_type}"
        )
    try:
        learned = learning.learn(page, examples)
    except PageError as error:
        raise CrawleryError(f"{page.url}: {error}") from None
    start = page.url if url or not Path(source).is_file() else None
    spec = spec_for(learned, start, {name: value for name, value in flags.items() if name not in SECRET})
    _print_items(Scope(page), learned)
    if secrets := [flag(name) for name in flags if name in SECRET]:
        print_warnings(f"{', '.join(secrets)} may be secret and is not in the spec; give it to `run` again")
    if not output:
        print_stdout(spec.rstrip())
        return
    save_spec(output, spec)
    print_stderr(f"Wrote {output}. Run it with: crawlery run {output}{'' if start else ' URL'} -o items.csv")


def _examples(flags: list[str]) -> dict[str, list[str]]:
    examples = defaultdict(list)
    for text in flags:
        name, _, value = (part.strip() for part in text.partition("="))
        if not (name and value):
            raise UsageError(
                f'--field takes a name and a value on the page, as in name="Blue mug", not "{text}"'
            )
        examples[name].append(value)
    return examples


def _print_items(page: Scope, learned: learning.Learned) -> None:
    rows = page.rows(learned.rows) if learned.rows else [page]
    table = Table(*(Column(Text(printable(name)), overflow="fold") for name in learned.fields))
    for row in rows[:_ROWS_SHOWN]:
        values = (row.read(field) for field in learned.fields.values())
        table.add_row(
            *(Text(printable(one_line("" if one is None else str(one))[:_MAX_CELL])) for one in values)
        )
    Console(stderr=True).print(table)
    pager = f"; the link {learned.next} leads to the next page" if learned.next else ""
    print_stderr(f"{pluralize(len(rows), 'item')} on this page{pager}")
