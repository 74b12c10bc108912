"""Prints the reference page from the commands' own declarations. `make reference` saves it."""

import inspect
from collections.abc import Iterable, Iterator
from typing import Any

from typer.main import get_command

from crawler.cli import app

HEAD = """\
# Reference

<!-- Written by `make reference`; change the declarations, not this page. -->

`crawlery COMMAND --help` prints the same. Data goes to stdout, and progress to stderr.
See also the [exit codes](running.md#exit-codes).

## Python

| Name | Is | See |
|---|---|---|
| `crawler.crawl`, `Crawl` | A crawl run from Python | [Running crawls](running.md) |
| `crawler.Page`, `Element`, `Link` | What a parser reads | [Writing spiders](spiders.md) |
| `crawler.Request` | A page to fetch, with its parser | [Writing spiders](spiders.md#requests) |
| `crawler.Retry` | Raised to have a page fetched again | [Writing spiders](spiders.md) |
| `crawler.PageError` | For `on_error`: `reason`, `detail`, `status` | [Reasons](limits.md#reasons) |
| `crawler.CrawleryError` | The base of every error that Crawlery raises | |
| `crawler.testing` | `run`, `page`, `Reply` | [Testing a spider](spiders.md#testing-a-spider) |

Everything else in `crawler` and `tasks` is internal.
"""
OPTIONS_NOTE = """\
These are also the keys of a spider's `options` and a spec's `[options]`, and the keywords of
`crawler.crawl`, with `_` for `-`. Flags win. Each switch has an opposite, such as `--no-sitemaps`.
"""
# The panels of --help that several commands share, and the section that each goes in.
SECTIONS = {"Workers": "Worker flags", "Cluster": "Cluster flags"}


def section_of(parameter: Any) -> str | None:
    panel = getattr(parameter, "rich_help_panel", None)
    return SECTIONS.get(panel, "Crawl options") if panel else None


def table(parameters: Iterable[Any]) -> Iterator[str]:
    yield "| Flag | Meaning |\n|---|---|"
    for parameter in parameters:
        spelling = f"{', '.join(parameter.opts)} {parameter.metavar or ''}".strip()
        yield f"| `{spelling}` | {parameter.help} |"
    yield ""


def describe(name: str, command: Any) -> Iterator[str]:
    arguments = [p.metavar for p in command.params if not p.opts[0].startswith("-")]
    yield f"### {' '.join([name, *arguments])}\n\n{inspect.cleandoc(command.help)}\n"
    if own := [p for p in command.params if p.opts[0].startswith("-") and not section_of(p)]:
        yield from table(own)
    if shared := dict.fromkeys(filter(None, map(section_of, command.params))):
        links = (f"[{title.lower()}](#{title.lower().replace(' ', '-')})" for title in shared)
        yield f"Also: {', '.join(links)}.\n"


def reference() -> Iterator[str]:
    commands = get_command(app).commands  # type: ignore[attr-defined]
    yield f"{HEAD}\n## Commands\n"
    for name, command in commands.items():
        yield from describe(name, command)
    panels: dict[str, list[Any]] = {}
    for parameter in filter(section_of, commands["run"].params):
        panels.setdefault(parameter.rich_help_panel, []).append(parameter)
    yield f"## Crawl options\n\n{OPTIONS_NOTE}"
    for panel, parameters in panels.items():
        yield f"## {SECTIONS[panel]}\n" if panel in SECTIONS else f"### {panel}\n"
        yield from table(parameters)


print("\n".join(reference()).rstrip())
