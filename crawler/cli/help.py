"""A command's help: its usual flags under --help, and all that have an effect on it under --help-all."""

from itertools import groupby
from typing import Any

import click

from crawler.wording import pluralize

_SHOWS_ALL = "crawlery.shows_all_flags"


class SharedFlag(click.Option):
    """A flag from a group that several commands take."""

    def __init__(self, *spellings: Any, section: str, is_usual: bool, **attributes: Any) -> None:
        super().__init__(*spellings, **attributes)
        self.section, self.is_usual = section, is_usual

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


def _show_all(context: click.Context, _flag: click.Parameter, is_given: bool) -> None:
    if is_given:
        context.meta[_SHOWS_ALL] = True
        click.echo(context.get_help())
        context.exit()
