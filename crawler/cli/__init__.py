"""The `crawlery` command line. Each command has a file of its own in `commands/`."""

import gc
import os
import sys
from typing import Annotated

import typer

from crawler.cli.exit_codes import EXIT_FAILED, EXIT_INTERRUPTED, EXIT_USAGE
from crawler.cli.group import LazyGroup, print_help
from crawler.cli.output import print_stderr
from crawler.errors import CrawleryError, UsageError
from crawler.spiders import imports
from crawler.version import VERSION

app = typer.Typer(cls=LazyGroup, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _print_version(requested: bool) -> None:
    if requested:
        print(f"crawlery {VERSION}")
        raise typer.Exit


@app.callback()
def _global_flags(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Typer reads the flags that may come before a command's name from this signature."""


def main() -> None:
    # At Python's default threshold, garbage collection during imports takes a tenth of the start-up time.
    gc.set_threshold(50_000)
    # One thread reads seeds while another sends them. At the default interval, the sender would wait 5 ms
    # for the GIL after each system call.
    sys.setswitchinterval(0.0002)
    imports.keep_until_exit = True
    try:
        if sys.argv[1:] in (["--help"], ["-h"]):
            print_help()
        else:
            app(prog_name="crawlery")
    except CrawleryError as error:
        print_stderr(f"error: {error}")
        sys.exit(EXIT_USAGE if isinstance(error, UsageError) else EXIT_FAILED)
    except KeyboardInterrupt:
        sys.exit(EXIT_INTERRUPTED)
    except BrokenPipeError:
        # A reader such as `head` has closed the pipe. Python would fail again when it flushes stdout at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    finally:
        # Skipping the garbage collection at exit saves a third of a second. It is not skipped after a spider
        # has run, because it is what flushes any files that the spider left open.
        if not imports.has_run_a_spider():
            gc.freeze()
