"""Another commit of Crawlery, in an environment of its own, to compare this one with."""

import subprocess
import sys
from pathlib import Path

RELEASED = "e3a7996"


def installed(commit):
    """The path of that commit's `crawlery` command. It is installed on first use, under build/bench."""
    name = subprocess.check_output(["git", "rev-parse", "--short", commit], text=True).strip()
    folder = Path("build/bench", name).absolute()
    python, command = folder / ".venv/bin/python", folder / ".venv/bin/crawlery"
    if not command.exists():
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(
            ["tar", "x"], input=subprocess.check_output(["git", "archive", name]), cwd=folder, check=True
        )
        # Both use the same versions of the libraries that they share.
        pins = Path("constraints.txt").absolute()
        for words in (
            [sys.executable, "-m", "venv", ".venv"],
            [python, "-m", "compileall", "-q", "crawler", "tasks"],
            [python, "-m", "pip", "install", "--quiet", "--constraint", pins, "--editable", ".[postgres]"],
        ):
            subprocess.run(words, cwd=folder, check=True)
    return str(command)
