"""A lazy command group, which imports only the command that is run so that start-up stays quick."""

import inspect
import textwrap
from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperGroup

from crawler.cli.commands import SUMMARIES_BY_SECTION

_DESCRIPTION = "A web crawler that loses nothing and stays polite. Try: crawlery demo"
_SUMMARIES = {name: text for section in SUMMARIES_BY_SECTION.values() for name, text in section.items()}


class _LazyCommands(Mapping[str, object]):
    """The commands by name. Looking one up imports its file."""

    def __getitem__(self, name: str) -> object:
        # The flags' declarations are imported here so that `crawlery --help` does not wait for them.
        from crawler.cli.flag_groups import with_flag_groups

        summary = _SUMMARIES[name]
        function = getattr(import_module(f"crawler.cli.commands.{name}"), name)
        app = typer.Typer(add_completion=False)
        app.command(name, help=f"{summary}\n\n{inspect.getdoc(function) or ''}")(with_flag_groups(function))
        return typer.main.get_command(app)

    def __iter__(self) -> Iterator[str]:
        return iter(_SUMMARIES)

    def __len__(self) -> int:
        return len(_SUMMARIES)


class LazyGroup(TyperGroup):
    def __init__(self, **attributes: Any) -> None:
        attributes["commands"] = _LazyCommands()
        super().__init__(**attributes)

    def format_help(self, ctx: Any, formatter: Any) -> None:
        print_help()


def print_help() -> None:
    """List the commands. Typer's help would import them all, and Rich, which doubles the start-up time."""
    print(f"Usage: crawlery COMMAND [ARGUMENTS]\n\n{_DESCRIPTION}")
    for section, summaries in SUMMARIES_BY_SECTION.items():
        print(f"\n{section}")
        for name, summary in summaries.items():
            print(textwrap.fill(f"  {name:<10}{summary}", 80, subsequent_indent=" " * 12))
    print("\n`crawlery COMMAND --help` gives a command's flags, and --version the version.")
