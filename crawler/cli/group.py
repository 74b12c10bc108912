"""The group of all commands. It imports only the one that is run, so that start-up stays quick."""

import inspect
from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any

import click

from crawler.cli.commands import SUMMARIES_BY_SECTION
from crawler.cli.help import Command
from crawler.version import VERSION

_SUMMARIES = {name: text for section in SUMMARIES_BY_SECTION.values() for name, text in section.items()}


class _LazyCommands(Mapping[str, click.Command]):
    """The commands by name. Looking one up imports its file."""

    def __getitem__(self, name: str) -> click.Command:
        summary = _SUMMARIES[name]
        function = getattr(import_module(f"crawler.cli.commands.{name}"), name)
        help = f"{summary}\n\n{inspect.getdoc(function) or ''}"
        return Command(name, callback=function, params=function.__click_params__[::-1], help=help)

    def __iter__(self) -> Iterator[str]:
        return iter(_SUMMARIES)

    def __len__(self) -> int:
        return len(_SUMMARIES)


class _Group(click.Group):
    def __init__(self, **attributes: Any) -> None:
        super().__init__(**attributes)
        self.commands = _LazyCommands()  # type: ignore[assignment]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for section, summaries in SUMMARIES_BY_SECTION.items():
            with formatter.section(section):
                formatter.write_dl([(name.ljust(8), summary) for name, summary in summaries.items()])


@click.group(
    cls=_Group,
    context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 110},
    epilog="`crawlery COMMAND --help` gives a command's flags, and --version the version.",
)
@click.version_option(VERSION, message="crawlery %(version)s")
def app() -> None:
    """A web crawler that loses nothing and stays polite. Try: crawlery demo"""
