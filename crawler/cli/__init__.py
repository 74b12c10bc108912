"""The commands, and what they print. Each imports what it needs when it runs, so that --help is quick."""

import gc
import os
import sys
import textwrap
from typing import Annotated

import typer

from crawler.cli import crawling, history, inspecting, monitoring, services, steering, trying
from crawler.cli.terminal import EXIT_FAILED, EXIT_INTERRUPTED, EXIT_USAGE, say
from crawler.errors import CrawleryError, UsageError
from crawler.version import VERSION

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

COMMANDS = {
    "Crawl": (crawling.run, crawling.seed, crawling.demo),
    "Try": (trying.parse, trying.shell),
    "Steer": (steering.wait, steering.stop, steering.resume, steering.retry, steering.tune, steering.delete),
    "Look": (inspecting.status, inspecting.export, inspecting.failed, inspecting.why, monitoring.report),
    "Runs": (history.reparse, history.changes, history.runs, history.prune),
    "Serve": (services.worker, services.flower, monitoring.metrics),
}
for _panel, _commands in COMMANDS.items():
    for _command in _commands:
        app.command(rich_help_panel=_panel)(_command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"crawlery {VERSION}")
        raise typer.Exit


@app.callback()
def _crawlery(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """A web crawler that loses nothing and stays polite. Try: crawlery demo"""


def _overview() -> str:
    """The list of commands. Typer's own would take as long again to load its formatting."""
    lines = ["Usage: crawlery COMMAND [ARGUMENTS]", "", str(_crawlery.__doc__)]
    for panel, commands in COMMANDS.items():
        lines += ["", panel]
        for command in commands:
            summary, name = str(command.__doc__).partition("\n")[0], f"  {command.__name__:<10}"
            lines.append(textwrap.fill(summary, 80, initial_indent=name, subsequent_indent=" " * len(name)))
    return "\n".join(
        [*lines, "", "`crawlery COMMAND --help` gives a command's flags, and --version the version."]
    )


def main() -> None:
    # At Python's default, a tenth of the start-up goes to looking for garbage among imports.
    gc.set_threshold(50_000)
    # The thread that sends seeds would otherwise wait 5 ms, at each system call, for the one that reads them.
    sys.setswitchinterval(0.0002)
    try:
        if sys.argv[1:] in (["--help"], ["-h"]):
            print(_overview())
        else:
            app(prog_name="crawlery")
    except CrawleryError as error:
        say(f"error: {error}")
        sys.exit(EXIT_USAGE if isinstance(error, UsageError) else EXIT_FAILED)
    except KeyboardInterrupt:
        sys.exit(EXIT_INTERRUPTED)
    except BrokenPipeError:
        # A reader such as `head` has all it wants. Python would complain again as it flushes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    finally:
        _spare_the_last_collection()


def _spare_the_last_collection() -> None:
    """It takes a third of a second. But it is also what closes the files that a spider has left open."""
    imports = sys.modules.get("crawler.spiders.imports")
    if not (imports and imports.has_run_a_spider()):
        gc.freeze()
