"""Flags that several commands share. A command asks for a group by the name of one parameter."""

import inspect
from collections.abc import Callable, Iterable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from crawler.cluster.settings import POOL_HELP, VARIABLES, Pool, Settings
from crawler.errors import UsageError
from crawler.options import DECLARED, DEFAULTS, checked, flag

Name = Annotated[str, typer.Argument(metavar="NAME", help="The crawl's name; `crawlery status` lists them.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
Arguments = Annotated[
    list[str] | None, typer.Option("--arg", metavar="NAME=VALUE", help="An argument for the spider's start.")
]

_SETTINGS_HELP = {
    "redis": ("URL", "A Redis that other machines share. Without it, one runs in the state folder."),
    "store": ("URL", "The result store: a PostgreSQL URL or a SQLite file. Default: in the state folder."),
    "state": ("FOLDER", "The state folder. Default: ./.crawlery"),
    "broker": ("URL", "A broker other than Redis, such as amqp://HOST for RabbitMQ."),
    "project": ("NAME", "Keeps these crawls and workers apart from others on the same servers."),
}


def _parameter(name: str, kind: Any, spelling: str, **option: Any) -> inspect.Parameter:
    annotation = Annotated[kind | None, typer.Option(spelling, show_default=False, **option)]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def option_help(name: str) -> str:
    declared, default = DECLARED[name], getattr(DEFAULTS, name)
    extra = ["May be repeated."] if default == () else []
    if declared.choices and default is None:
        extra.append(f"One of: {', '.join(declared.choices)}.")
    if default:
        extra.append(f"Default: {default if isinstance(default, str) else f'{default:g}'}")
    return " ".join([declared.help, *extra])


def _option_parameters(names: Iterable[str]) -> list[inspect.Parameter]:
    parameters = []
    for name in names:
        declared = DECLARED[name]
        kind = list[declared.kind] if getattr(DEFAULTS, name) == () else declared.kind  # type: ignore[name-defined]
        # A spider may have turned a switch on, and flags win.
        spelling = f"{flag(name)}/{flag('no_' + name)}" if kind is bool else flag(name)
        looks = {
            "metavar": declared.unit or None,
            "help": option_help(name),
            "rich_help_panel": declared.group,
        }
        parameters.append(_parameter(name, kind, spelling, **looks))
    return parameters


def _settings_parameters() -> list[inspect.Parameter]:
    return [
        _parameter(
            name,
            str,
            flag(name),
            metavar=unit,
            help=f"{text} (${VARIABLES[name]})",
            rich_help_panel="Cluster",
        )
        for name, (unit, text) in _SETTINGS_HELP.items()
    ]


def _pool_parameters() -> list[inspect.Parameter]:
    return [
        _parameter(name, kind, flag(name), metavar=unit, help=text, rich_help_panel="Workers")
        for name, (kind, unit, text) in POOL_HELP.items()
    ]


def _pool(given: dict[str, Any]) -> Pool:
    folders = tuple(Path(folder) for folder in given.pop("spiders", ()))
    return Pool(**given, spiders=folders)


_GROUPS: dict[str, tuple[Callable[[], list[inspect.Parameter]], Callable[[dict[str, Any]], object]]] = {
    "flags": (lambda: _option_parameters(DECLARED), checked),
    "pool": (_pool_parameters, _pool),
    "settings": (_settings_parameters, lambda given: Settings.resolve(**given)),
}


def with_shared_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Spread the command's `flags`, `pool` and `settings` parameters into flags, and gather them again."""
    signature = inspect.signature(command)
    groups = {name: _GROUPS[name][0]() for name in _GROUPS if name in signature.parameters}

    @wraps(command)
    def gathered(**values: Any) -> None:
        made = {}
        for name, parameters in groups.items():
            given = {parameter.name: values.pop(parameter.name) for parameter in parameters}
            made[name] = _GROUPS[name][1]({key: value for key, value in given.items() if value is not None})
        command(**values, **made)

    own = [p.replace(kind=p.KEYWORD_ONLY) for p in signature.parameters.values() if p.name not in groups]
    spread = [*own, *(parameter for parameters in groups.values() for parameter in parameters)]
    gathered.__signature__ = signature.replace(parameters=spread)  # type: ignore[attr-defined]
    gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in spread}
    return gathered


def start_arguments(given: list[str] | None) -> dict[str, str]:
    for argument in given or ():
        if "=" not in argument.lstrip("="):
            raise UsageError(f'--arg is "{argument}", but must look like NAME=VALUE')
    return {name: value for name, _, value in (argument.partition("=") for argument in given or ())}
