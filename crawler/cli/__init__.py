"""The `crawlery` command line: flags in, text out. Each command has a file of its own in `commands/`."""

import gc
import os
import sys
from contextlib import AbstractContextManager, nullcontext

import click

from crawler.cli.exit_codes import EXIT_INTERRUPTED, exit_code_of
from crawler.cli.group import app
from crawler.cli.output import print_stderr, print_the_log
from crawler.errors import CrawleryError
from crawler.spiders import imports

_FLAGS_THAT_START_NO_WORKER = frozenset({"-h", "--help", "--help-all", "--serial", "--serve"})


def main() -> None:
    # At Python's default threshold, garbage collection during imports takes a tenth of the start-up time.
    gc.set_threshold(50_000)
    # One thread reads seeds while another sends them. At the default interval, the sender would wait 5 ms
    # for the GIL after each system call.
    sys.setswitchinterval(0.0002)
    imports.keep_until_exit = True
    print_the_log()
    try:
        with _workers_starting_meanwhile(sys.argv[1:]):
            sys.exit(_invoke(sys.argv[1:]))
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


def _workers_starting_meanwhile(arguments: list[str]) -> AbstractContextManager[None]:
    """This looks at the arguments before they are parsed, so a wrong guess must cost nothing but time."""
    if arguments[:1] not in (["run"], ["demo"], ["worker"]) or _FLAGS_THAT_START_NO_WORKER.intersection(
        arguments
    ):
        return nullcontext()
    from crawler.runtime.supervision.launcher import launching_ahead

    return launching_ahead()


def _invoke(arguments: list[str]) -> int:
    try:
        with app.make_context("crawlery", arguments) as context:
            return app.invoke(context) or 0
    except click.exceptions.Exit as exit:
        return exit.exit_code
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except CrawleryError as error:
        print_stderr(f"error: {error}")
        return exit_code_of(error)
