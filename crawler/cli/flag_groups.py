"""Groups of flags, each of which a command receives as one parameter.

A command that is decorated with `with_flag_groups` asks for a group by the name of the parameter:

    flags      the crawl options that the user gave, such as --rate, as a dict
    pool       the worker flags, such as --workers, as a `WorkerOptions`
    settings   the cluster flags, such as --redis, as `Settings`
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

import typer

from crawler.cluster.settings import SETTING_VARIABLES, WORKER_OPTION_HELP, Settings, WorkerOptions
from crawler.options import DECLARED, DEFAULTS, flag, validate_options

_SETTINGS_HELP = {
    "redis": ("URL", "A Redis that other machines share. Without it, one runs in the state folder."),
    "store": ("URL", "The result store: a PostgreSQL URL or a SQLite file. Default: in the state folder."),
    "state": ("FOLDER", "The state folder. Default: ./.crawlery"),
    "broker": ("URL", "A broker other than Redis, such as amqp://HOST for RabbitMQ."),
    "project": ("NAME", "Keeps these crawls and workers apart from others on the same servers."),
}


@dataclass(frozen=True)
class _FlagGroup:
    parameters: list[Parameter]
    # Makes the value that the command receives from the flags that the user gave.
    build: Callable[[dict[str, Any]], object]


def option_help(name: str) -> str:
    declared, default = DECLARED[name], getattr(DEFAULTS, name)
    notes = ["May be repeated."] if default == () else []
    if declared.choices and default is None:
        notes.append(f"One of: {', '.join(declared.choices)}.")
    if default:
        notes.append(f"Default: {default if isinstance(default, str) else f'{default:g}'}")
    return " ".join([declared.help, *notes])


def _parameter(name: str, kind: Any, spelling: str, metavar: str | None, text: str, panel: str) -> Parameter:
    """A parameter that Typer turns into a flag. Its value is None unless the user gives the flag."""
    option = typer.Option(spelling, metavar=metavar, help=text, rich_help_panel=panel, show_default=False)
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option])


def _option_parameter(name: str) -> Parameter:
    declared = DECLARED[name]
    kind = list[declared.kind] if getattr(DEFAULTS, name) == () else declared.kind  # type: ignore[name-defined]
    # Each switch has a --no- form, so that the user can turn off what a spider turns on.
    spelling = f"{flag(name)}/{flag('no_' + name)}" if kind is bool else flag(name)
    return _parameter(name, kind, spelling, declared.unit or None, option_help(name), declared.group)


def _build_pool(given: dict[str, Any]) -> WorkerOptions:
    folders = tuple(Path(folder) for folder in given.pop("spiders", ()))
    return WorkerOptions(**given, spiders=folders)


_POOL_PARAMETERS = [
    _parameter(name, kind, flag(name), metavar, text, "Workers")
    for name, (kind, metavar, text) in WORKER_OPTION_HELP.items()
]
_SETTINGS_PARAMETERS = [
    _parameter(name, str, flag(name), metavar, f"{text} (${SETTING_VARIABLES[name]})", "Cluster")
    for name, (metavar, text) in _SETTINGS_HELP.items()
]
_GROUPS = {
    "flags": _FlagGroup([_option_parameter(name) for name in DECLARED], validate_options),
    "pool": _FlagGroup(_POOL_PARAMETERS, _build_pool),
    "settings": _FlagGroup(_SETTINGS_PARAMETERS, lambda given: Settings.resolve(**given)),
}


def with_flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer a signature with one parameter for each flag, and pass the command one for each group."""
    declared = signature(command).parameters
    groups = {name: group for name, group in _GROUPS.items() if name in declared}

    @wraps(command)
    def wrapper(**values: Any) -> None:
        built = {}
        for name, group in groups.items():
            given = {parameter.name: values.pop(parameter.name) for parameter in group.parameters}
            built[name] = group.build({key: value for key, value in given.items() if value is not None})
        command(**values, **built)

    parameters = [own.replace(kind=own.KEYWORD_ONLY) for name, own in declared.items() if name not in groups]
    parameters += [parameter for group in groups.values() for parameter in group.parameters]
    wrapper.__signature__ = signature(command).replace(parameters=parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper
