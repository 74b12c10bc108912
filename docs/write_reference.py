"""Prints the reference page from the commands' own declarations. `make reference` saves it."""

import inspect
import re
from collections.abc import Iterable, Iterator
from typing import Any

import crawler
from crawler.cli.group import app
from crawler.model.record import Written
from crawler.service.commands import learn, mend, reparse, seed, steering
from crawler.service.queries import changes, job_figures, parse, results, summary, why

INTRODUCTION = """\
# Reference

<!-- Written by `make reference`; change the declarations, not this page. -->

Use this page to look up a command, a flag or a public Python name. A command takes its own flags and the
shared groups of flags that its section links to. In this example `-o` belongs to `run`, `--max-pages` is a
[crawl option](#crawl-options), and `--workers` is a [worker flag](#worker-flags):

```sh
crawlery run https://example.com -o pages.jsonl --max-pages 100 --workers 2
```

`crawlery COMMAND --help` prints the usual flags, and `--help-all` all that have an effect on that command.
Every command writes its data to stdout and its progress to stderr, and reports how it ended with an
[exit code](running.md#exit-codes).

## Python

| Name | Is | See |
|---|---|---|
| `crawler.crawl`, `Crawl` | A crawl run from Python | [From Python](python.md) |
| `crawler.connect`, `Client` | A method for each command | [From Python](python.md#the-client) |
| `crawler.Page`, `Element`, `Link` | What a parser reads | [Writing spiders](spiders.md) |
| `crawler.Product`, `Article` | What a page is about | [Without selectors](extraction.md) |
| `crawler.Price` | An amount and its currency | [Typed values](spiders.md#typed-values) |
| `crawler.Request` | A page to fetch, with its parser | [Writing spiders](spiders.md#requests) |
| `crawler.Upload` | A file for a form | [Uploading files](spiders.md#uploading-files) |
| `crawler.Retry` | Raised to have a page fetched again | [Writing spiders](spiders.md) |
| `crawler.Session`, `SessionExpired`, `Blocked` | For logging in | [Sessions and hooks](sessions.md) |
| `crawler.PageError` | For `on_error`: `reason`, `detail`, `status` | [Reasons](limits.md#reasons) |
| `crawler.CrawleryError` | The base of every error that Crawlery raises | [Errors](python.md#errors) |
| `crawler.UsageError`, `NotFound`, `Conflict` | Kinds of error | [Errors](python.md#errors) |
| `crawler.Unavailable`, `CheckFailed`, `StillRunning` | More of them | [Errors](python.md#errors) |
| `crawler.testing` | `run`, `page`, `Reply` | [Testing a spider](spiders.md#testing-a-spider) |

Everything else in `crawler` and `tasks` is internal.
"""
OPTIONS_NOTE = """\
These are also the keys of a spider's `options` and a spec's `[options]`, and the keywords of
`crawler.crawl`, with `_` for `-`. Flags win. Each switch has an opposite, such as `--no-sitemaps`.
"""
RESULTS = (
    *(
        summary.Summary,
        seed.Seeded,
        steering.Stopped,
        steering.Retried,
        Written,
        results.Failure,
        results.RunFigures,
    ),
    *(
        why.Explanation,
        changes.RunChanges,
        changes.Change,
        reparse.Reparsed,
        mend.Mended,
        mend.BrokenSelector,
    ),
    *(job_figures.ScheduleStatus, job_figures.OutputStatus),
    *(learn.LearnedSpec, parse.Parsed, parse.Checked),
)
# The panels of --help that several commands share, and the section that each goes in.
SECTIONS = {"Workers": "Worker flags", "Cluster": "Cluster flags"}


def is_flag(parameter: Any) -> bool:
    return parameter.opts[0].startswith("-")


def shared_section(parameter: Any) -> str | None:
    panel = getattr(parameter, "section", None)
    return SECTIONS.get(panel, "Crawl options") if panel and panel != "Checks" else None


def flag_table(parameters: Iterable[Any]) -> Iterator[str]:
    yield "| Flag | Meaning |\n|---|---|"
    for parameter in parameters:
        opposites = () if shared_section(parameter) else parameter.secondary_opts
        spelling = f"{', '.join([*parameter.opts, *opposites])} {parameter.metavar or ''}".strip()
        yield f"| `{spelling}` | {parameter.help} |"
    yield ""


def command_section(name: str, command: Any) -> Iterator[str]:
    arguments = [parameter.metavar for parameter in command.params if not is_flag(parameter)]
    yield f"### {' '.join([name, *arguments])}\n\n{inspect.cleandoc(command.help)}\n"
    if own := [one for one in command.params if is_flag(one) and not (one.hidden or shared_section(one))]:
        yield from flag_table(own)
    if shared := dict.fromkeys(filter(None, map(shared_section, command.params))):
        yield f"Also: {', '.join(link_to_section(title, command) for title in shared)}.\n"


def link_to_section(title: str, command: Any) -> str:
    """A command that takes only a few of the section's flags names them."""
    link = f"[{title.lower()}](#{title.lower().replace(' ', '-')})"
    own, every = (
        [one.opts[-1] for one in each.params if shared_section(one) == title]
        for each in (command, app.commands["run"])
    )
    if len(own) > len(every) / 2:
        return link
    return f"a few {link} ({', '.join(f'`{flag}`' for flag in own)})"


def signature_of(name: str, function: Any) -> str:
    """Without the types of its parameters, which would not fit a line."""
    signature = inspect.signature(function)
    parameters = [
        one.replace(annotation=one.empty)
        for one in signature.parameters.values()
        if one.name not in ("progress", "on_result")
    ]
    returned = re.sub(r"[\w.]+\.|<class |['>]", "", str(signature.return_annotation)).replace("|", "or")
    return f"| `{name}{inspect.Signature(parameters)}` | {returned} |"


def signatures() -> Iterator[str]:
    yield "### Signatures\n\n[From Python](python.md) explains these.\n\n| Call | Returns |\n|---|---|"
    yield from (signature_of(f"crawler.{name}", getattr(crawler, name)) for name in ("crawl", "connect"))
    with crawler.connect() as client:
        methods = {name: getattr(client, name) for name in dir(client) if not name.startswith("_")}
        yield from (signature_of(f"client.{name}", method) for name, method in methods.items())
    yield "\n| Result | Fields |\n|---|---|"
    for kind in RESULTS:
        names = (f"`{name}`" for name in kind.__annotations__ if not name.startswith("_"))
        yield f"| {kind.__name__} | {', '.join(names)} |"
    yield ""


def reference() -> Iterator[str]:
    commands = app.commands
    yield INTRODUCTION
    yield from signatures()
    yield "## Commands\n"
    for name, command in commands.items():
        yield from command_section(name, command)
    panels: dict[str, list[Any]] = {}
    for parameter in filter(shared_section, commands["run"].params):
        panels.setdefault(parameter.section, []).append(parameter)
    yield f"## Crawl options\n\n{OPTIONS_NOTE}"
    for panel, parameters in panels.items():
        yield f"## {SECTIONS[panel]}\n" if panel in SECTIONS else f"### {panel}\n"
        yield from flag_table(parameters)


print("\n".join(reference()).rstrip())
