"""The tutorial's files and commands, run as written, print what the tutorial shows."""

import re
import shlex
import signal
import subprocess
from doctest import ELLIPSIS, NORMALIZE_WHITESPACE, OutputChecker

from tests.support.commands import PROGRAMS, ROOT
from tests.support.waiting import eventually, free_port

TUTORIAL = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
# Without a terminal, `run` prints its progress every few seconds, so a slow machine prints more such lines.
PROGRESS_LINE = re.compile(r"^\d+ done, .*\n", re.MULTILINE)


def test_every_step_of_the_tutorial_prints_what_it_shows(shell):
    shell.environment["PATH"] = f"{PROGRAMS}:{shell.environment['PATH']}"
    # Keeps stdout and stderr in the order in which a terminal would show them.
    shell.environment["PYTHONUNBUFFERED"] = "1"
    tutorial = TUTORIAL.replace("8800", str(free_port()))
    (_, serve), *steps = re.findall(r"^```(\w+)\n(.*?)^```", tutorial, re.MULTILINE | re.DOTALL)
    server = shell.start(*shlex.split(serve)[1:])
    eventually(lambda: "http://" in server.stdout, "the sample site")

    assert {language for language, _ in steps} == {"python", "console"}
    for language, text in steps:
        if language == "python":
            shell.write(re.match(r"# (\S+)", text)[1], text)
        else:
            for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
                check_command(shell, command, shown)


def check_command(shell, command, shown):
    """Run a command, type what the tutorial types into it, and compare the output. "..." matches any text."""
    if "^C\n" in shown:
        printed = interrupt(shell, command)
    else:
        printed = finish(shell, command, typed="".join(re.findall(r"^>>> (.*\n)", shown, re.MULTILINE)))
    # A terminal echoes what is typed, and a pipe does not.
    expected = re.sub(r"(?<=^>>> ).*\n|\^C\n", "", shown, flags=re.MULTILINE)
    printed = PROGRESS_LINE.sub("", printed)
    is_as_shown = OutputChecker().check_output(expected, printed, ELLIPSIS | NORMALIZE_WHITESPACE)
    assert is_as_shown, f"$ {command}\n{printed}"


def finish(shell, command, typed):
    done = subprocess.run(
        shlex.split(command),
        cwd=shell.folder,
        env=shell.environment,
        input=typed.encode(),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    # A terminal does not show the byte order mark that begins a CSV export.
    printed = done.stdout.decode("utf-8-sig")
    assert done.returncode == 0, f"$ {command}\n{printed}"
    return printed


def interrupt(shell, command):
    """Press Ctrl-C once the crawl has finished a page."""
    crawl = shell.start(*shlex.split(command)[1:])
    eventually(lambda: "Crawling" in crawl.stderr and shell.status("shop")["done"], "the first page")
    crawl.process.send_signal(signal.SIGINT)
    return crawl.finish(code=130).stderr
