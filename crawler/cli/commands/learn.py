from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from click import argument, option
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from crawler.cli import flags
from crawler.cli.flag_groups import fetch_options
from crawler.cli.output import print_stderr, print_stdout
from crawler.errors import UsageError
from crawler.service.commands import learn as service
from crawler.wording import one_line, pluralize, printable

_ROWS_SHOWN, _MAX_CELL = 10, 200


@argument("sources", nargs=-1, required=True, metavar="URL_OR_FILE...")
@option(
    "--field",
    multiple=True,
    metavar="NAME=VALUE",
    help="A value as the page shows it. Repeat a name for a list, or all names for rows.",
)
@option("--output", "-o", metavar="FILE", help="The .toml spec to write. Default: stdout.")
@flags.saved_page_url
@fetch_options
def learn(
    options: dict[str, Any], sources: Sequence[str], field: Sequence[str], output: str | None, url: str | None
) -> None:
    spec = service.learn(sources, _examples(field), output=output, url=url, **options)
    _print_items(spec)
    if output:
        start = "" if spec.has_start else " URL"
        print_stderr(f"Wrote {output}. Run it with: crawlery run {output}{start} -o items.csv")
    else:
        print_stdout(spec.text.rstrip())


def _examples(given: Sequence[str]) -> dict[str, list[str]]:
    examples = defaultdict(list)
    for text in given:
        name, _, value = (part.strip() for part in text.partition("="))
        if not (name and value):
            raise UsageError(
                f'--field takes a name and a value on the page, as in name="Blue mug", not "{text}"'
            )
        examples[name].append(value)
    return examples


def _print_items(spec: service.LearnedSpec) -> None:
    table = Table(
        *(Column(Text(printable(name)), overflow="fold") for item in spec.items[:1] for name in item)
    )
    for item in [*spec.items, *(item for items in spec.checked.values() for item in items)][:_ROWS_SHOWN]:
        cells = (one_line("" if value is None else str(value))[:_MAX_CELL] for value in item.values())
        table.add_row(*(Text(printable(cell)) for cell in cells))
    Console(stderr=True).print(table)
    pager = f"; the link {spec.next} leads to the next page" if spec.next else ""
    if spec.links:
        print_stderr(f"The links {spec.links} lead to a page for each item{pager}")
    else:
        print_stderr(f"{pluralize(len(spec.items), 'item')} on this page{pager}")
    if spec.checked:
        print_stderr(f"Checked on {pluralize(len(spec.checked), 'other page')}.")
    elif len(spec.items) == 1:
        print_stderr("No similar page was found to check it on. Give more pages after the first, if you can.")
