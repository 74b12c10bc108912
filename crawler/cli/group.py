"""A lazy command group, which imports only the command that is run so that start-up stays quick."""

import inspect
import textwrap
from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from crawler.cli.commands import SUMMARIES_BY_SECTION

DESCRIPTION = "A web crawler that loses nothing and stays polite. Try: crawlery demo"
_SUMMARIES = {name: text for section in SUMMARIES_BY_SECTION.values() for name, text in section.items()}


class _LazyCommands(Mapping[str, object]):
    """The commands by name. Looking one up imports its file."""

    def __getitem__(self, name: str) -> object:
        summary = _SUMMARIES[name]
        function = getattr(import_module(f"crawler.cli.commands.{name}"), name)
        app = typer.Typer(add_completion=False)
        app.command(name, help=f"{summary}\n\n{inspect.getdoc(function) or ''}")(function)
        return typer.main.get_command(app)

    def __iter__(self) -> Iterator[str]:
        return iter(_SUMMARIES)

    def __len__(self) -> int:
        return len(_SUMMARIES)


class LazyGroup(TyperGroup):
    def __init__(self, **attributes: Any) -> None:
        attributes["commands"] = _LazyCommands()
        super().__init__(**attributes)

    def list_commands(self, ctx: Any) -> list[str]:
        return list(self.commands)

    def format_help(self, ctx: Any, formatter: Any) -> None:
        """Have Typer list placeholders, because it would import every real command to read its summary."""
        placeholders = [
            TyperCommand(name, help=summary, rich_help_panel=section)
            for section, summaries in SUMMARIES_BY_SECTION.items()
            for name, summary in summaries.items()
        ]
        TyperGroup(commands=placeholders, help=self.help, params=self.params).format_help(ctx, formatter)


def plain_help() -> str:
    """The text of `crawlery --help`. Typer's own help imports Rich, which doubles the start-up time."""
    lines = ["Usage: crawlery COMMAND [ARGUMENTS]", "", DESCRIPTION]
    for section, summaries in SUMMARIES_BY_SECTION.items():
        lines += ["", section]
        for name, summary in summaries.items():
            label = f"  {name:<10}"
            lines.append(textwrap.fill(summary, 80, initial_indent=label, subsequent_indent=" " * len(label)))
    lines += ["", "`crawlery COMMAND --help` gives a command's flags, and --version the version."]
    return "\n".join(lines)
