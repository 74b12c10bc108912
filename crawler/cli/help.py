"""A command's help: its usual flags under --help, and all that have an effect on it under --help-all."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import click

from crawler.wording import pluralize

_SHOWS_ALL = "crawlery.shows_all_flags"


class SharedFlag(click.Option):
    """A flag from a group that several commands take."""

    def __init__(
        self, *spellings: Any, section: str, is_usual: bool, words: Sequence[str] = (), **attributes: Any
    ) -> None:
        """`words` are the values that a switch may be given."""
        super().__init__(*spellings, **attributes)
        self.section, self.is_usual, self.words = section, is_usual, words

    def add_to_parser(self, parser: Any, ctx: click.Context) -> None:
        super().add_to_parser(parser, ctx)
        for word in self.words:
            spelling = f"{self.opts[0]}-{word}"
            parser.add_option(obj=self, opts=[spelling], dest=self.name, action="store_const", const=word)

    def type_cast_value(self, ctx: click.Context, value: Any) -> Any:
        return value if value in self.words else super().type_cast_value(ctx, value)

    def get_help_record(self, ctx: click.Context) -> tuple[str, str] | None:
        record = super().get_help_record(ctx)
        # The --no- form is explained once, and would double the width of the first column.
        return record and (record[0].partition(" / ")[0], record[1])


class Command(click.Command):
    def __init__(self, name: str, **attributes: Any) -> None:
        super().__init__(name, **attributes)
        self.params.append(
            click.Option(
                ["--help-all"],
                is_flag=True,
                is_eager=True,
                expose_value=False,
                hidden=True,
                callback=_show_all,
            )
        )

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """A switch may be followed by one of its words, as in `--render auto`.

        Click can make a value optional, but would then take the URL in `--render URL` for that value.
        """
        for flag in self.params:
            for word in flag.words if isinstance(flag, SharedFlag) else ():
                args = _joined(args, flag.opts[0], word)
        return super().parse_args(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        flags = [flag for flag in self.params if isinstance(flag, click.Option) and not flag.hidden]
        usual = [flag for flag in flags if getattr(flag, "is_usual", True)]
        shows_all = ctx.meta.get(_SHOWS_ALL, False)
        sections = (
            groupby(flags, lambda flag: getattr(flag, "section", "Flags"))
            if shows_all
            else [("Flags", usual)]
        )
        for section, members in sections:
            if records := [record for flag in members if (record := flag.get_help_record(ctx))]:
                with formatter.section(section):
                    formatter.write_dl(records)
        formatter.write_paragraph()
        if not shows_all and len(usual) < len(flags):
            formatter.write_text(f"--help-all lists {pluralize(len(flags) - len(usual), 'more flag')}.")
        elif any(flag.secondary_opts for flag in flags if isinstance(flag, SharedFlag)):
            formatter.write_text("Each switch has an opposite, such as --no-render.")


def _joined(args: list[str], switch: str, word: str) -> list[str]:
    """The arguments with `--switch word` and `--switch=word` as `--switch-word`."""
    joined: list[str] = []
    for argument in args:
        if argument == word and joined[-1:] == [switch]:
            joined[-1] = f"{switch}-{word}"
        else:
            joined.append(f"{switch}-{word}" if argument == f"{switch}={word}" else argument)
    return joined


def _show_all(context: click.Context, _flag: click.Parameter, is_given: bool) -> None:
    if is_given:
        context.meta[_SHOWS_ALL] = True
        click.echo(context.get_help())
        context.exit()
