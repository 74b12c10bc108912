import re
import subprocess
import sys
from pathlib import Path

from crawler.cli import commands
from crawler.cli.group import app

NEED_THE_RESULT_STORE = {
    "doctor",
    "export",
    "failed",
    "schedule",
    "why",
    "report",
    "reparse",
    "changes",
    "runs",
    "prune",
    "accept",
    "mend",
}


def modules_imported_by(*command_lines):
    script = f"""
import sys
from click.testing import CliRunner
from crawler.cli.group import app
for arguments in {command_lines!r}:
    assert "Usage" in CliRunner().invoke(app, arguments).output
print(*sys.modules)
"""
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_help_lists_every_command_with_what_it_does(shell):
    listed = re.findall(r"^  (\w+) +[A-Z]", shell.run("--help").stdout, re.MULTILINE)
    assert listed == list(app.commands)


def test_every_file_in_the_commands_folder_is_a_command_of_the_same_name():
    group = app
    names = [group.get_command(None, name).name for name in group.list_commands(None)]
    assert sorted(names) == sorted(file.stem for file in Path(commands.__file__).parent.glob("[!_]*.py"))


def test_a_mistyped_command_gets_a_suggestion(shell):
    assert "Did you mean 'status'?" in shell.run("statsu", code=2).stderr


def test_listing_the_commands_or_mistyping_one_imports_none_of_them():
    imported = modules_imported_by([], ["statsu"])
    assert not [name for name in imported if name.startswith("crawler.cli.commands.")]


def test_commands_start_without_celery_and_without_sqlalchemy_unless_they_need_the_result_store():
    names = set(app.commands)
    assert "sqlalchemy" not in modules_imported_by(
        *([name, "--help"] for name in names - NEED_THE_RESULT_STORE)
    )
    assert "celery" not in modules_imported_by(*([name, "--help"] for name in names))


def test_help_shows_the_usual_flags_and_help_all_those_that_have_an_effect(shell):
    def shown(*words):
        return set(re.findall(r"^  (?:-o, )?(--[\w-]+)", shell.run(*words).stdout, re.MULTILINE))

    usual, everything = shown("run", "--help"), shown("run", "--help-all")
    assert {"--output", "--rate", "--new-run"} <= usual < everything and len(usual) < 35
    assert everything == {flag.opts[0] for flag in app.commands["run"].params[1:]} - {"--help-all"}
    assert "--max-pages" not in shown("parse", "--help-all") >= {"--render", "--header"}
