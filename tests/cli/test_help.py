import re

from typer.main import get_command

from crawler.cli import app


def test_help_lists_every_command_with_what_it_does(shell):
    listed = re.findall(r"^  (\w+) +[A-Z]", shell.run("--help").stdout, re.MULTILINE)
    assert listed == list(get_command(app).commands)
