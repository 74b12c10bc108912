"""Prints the reference page from the commands' own declarations. `make reference` saves it."""

import inspect
from collections.abc import Iterable, Iterator
from typing import Any

from typer.main import get_command

from crawler.cli import app

INTRODUCTION = """\
# Reference

<!-- Written by `make reference`; change the declarations, not this page. -->

Use this page to look up a command, a flag or a public Python name. A command takes its own flags and the
shared groups of flags that its section links to. In this example `-o` belongs to `run`, `--max-pages` is a
[crawl option](#crawl-options), and `--workers` is a [worker flag](#worker-flags):

```sh
crawlery run https://example.com -o pages.jsonl --max-pages 100 --workers 2
```

`crawlery COMMAND --help` prints the same descriptions in the terminal. Every command writes its data to
stdout and its progress to stderr, and reports how it ended with an [exit code](running.md#exit-codes).

## Python

| Name | Is | See |
|---|---|---|
| `crawler.crawl`, `Crawl` | A crawl run from Python | [Running crawls](running.md) |
| `crawler.Page`, `Element`, `Link` | What a parser reads | [Writing spiders](spiders.md) |
| `crawler.Request` | A page to fetch, with its parser | [Writing spiders](spiders.md#requests) |
| `crawler.Upload` | A file for a form | [Uploading files](spiders.md#uploading-files) |
| `crawler.Retry` | Raised to have a page fetched again | [Writing spiders](spiders.md) |
| `crawler.Session`, `SessionExpired`, `Blocked` | For logging in | [Sessions and hooks](sessions.md) |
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


def is_flag(parameter: Any) -> bool:
    return parameter.opts[0].startswith("-")


def shared_section(parameter: Any) -> str | None:
    panel = getattr(parameter, "rich_help_panel", None)
    return SECTIONS.get(panel, "Crawl options") if panel else None


def flag_table(parameters: Iterable[Any]) -> Iterator[str]:
    yield "| Flag | Meaning |\n|---|---|"
    for parameter in parameters:
        spelling = f"{', '.join(parameter.opts)} {parameter.metavar or ''}".strip()
        yield f"| `{spelling}` | {parameter.help} |"
    yield ""


def command_section(name: str, command: Any) -> Iterator[str]:
    arguments = [parameter.metavar for parameter in command.params if not is_flag(parameter)]
    yield f"### {' '.join([name, *arguments])}\n\n{inspect.cleandoc(command.help)}\n"
    if own := [
        parameter for parameter in command.params if is_flag(parameter) and not shared_section(parameter)
    ]:
        yield from flag_table(own)
    if shared := dict.fromkeys(filter(None, map(shared_section, command.params))):
        links = (f"[{title.lower()}](#{title.lower().replace(' ', '-')})" for title in shared)
        yield f"Also: {', '.join(links)}.\n"


def reference() -> Iterator[str]:
    commands = get_command(app).commands  # type: ignore[attr-defined]
    yield f"{INTRODUCTION}\n## Commands\n"
    for name, command in commands.items():
        yield from command_section(name, command)
    panels: dict[str, list[Any]] = {}
    for parameter in filter(shared_section, commands["run"].params):
        panels.setdefault(parameter.rich_help_panel, []).append(parameter)
    yield f"## Crawl options\n\n{OPTIONS_NOTE}"
    for panel, parameters in panels.items():
        yield f"## {SECTIONS[panel]}\n" if panel in SECTIONS else f"### {panel}\n"
        yield from flag_table(parameters)


print("\n".join(reference()).rstrip())
