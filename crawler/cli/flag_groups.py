"""Groups of flags, each of which a command receives as one parameter.

A command asks for a group by the name of the parameter:

    flags            the crawl options that the user gave, such as --rate, as a dict
    changed_flags    the same for a crawl that exists, so without the secrets that the environment gives
    worker_options   the worker flags, such as --workers, as a `WorkerOptions`
    settings         the cluster flags, such as --redis, as `Settings`
"""

from collections.abc import Callable
from inspect import Parameter, Signature, signature
from types import GenericAlias
from typing import Annotated, Any

from typer import Exit, Option

from crawler.cli.interrupts import handle_interrupts
from crawler.cluster.settings import SETTING_VARIABLES, Settings, WorkerOptions
from crawler.cluster.variables import SECRET_VARIABLES, secret_flags
from crawler.options import DECLARED, Declaration, declarations, flag, validate_options

_SETTINGS_HELP = {
    "redis": ("URL", "A Redis that other machines share. Without it, one runs in the state folder."),
    "store": ("URL", "The result store: a PostgreSQL URL or a SQLite file. Default: in the state folder."),
    "state": ("FOLDER", "The state folder. Default: ./.crawlery"),
    "broker": ("URL", "A broker other than Redis, such as amqp://HOST for RabbitMQ."),
    "project": ("NAME", "Keeps these crawls and workers apart from others on the same servers."),
}


def option_help(declared: Declaration) -> str:
    # Some defaults are not one value, so the option's own help describes them.
    if "Default" in declared.help:
        return declared.help
    default = declared.default
    notes = ["May be repeated."] if default == () else []
    if declared.choices and default is None:
        notes.append(f"One of: {', '.join(declared.choices)}.")
    if default:
        notes.append(f"Default: {default if isinstance(default, str) else f'{default:g}'}")
    if declared.name in SECRET_VARIABLES:
        notes.append(f"(${SECRET_VARIABLES[declared.name]})")
    return " ".join([declared.help, *notes])


def _parameter(declared: Declaration) -> Parameter:
    """A parameter that Typer turns into a flag. Its value is None unless the user gives the flag."""
    name, spelling = declared.name, flag(declared.name)
    kind: Any = GenericAlias(list, declared.kind) if declared.default == () else declared.kind
    if kind is bool and name in DECLARED:
        # With the --no- form, the user can turn off what a spider turns on.
        spelling += f"/{flag('no_' + name)}"
    option = Option(
        spelling, metavar=declared.unit or None, help=option_help(declared), rich_help_panel=declared.group
    )
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option])


_SETTINGS = {
    name: Declaration(name, None, str, unit, "Cluster", f"{text} (${SETTING_VARIABLES[name]})")
    for name, (unit, text) in _SETTINGS_HELP.items()
}
# Each group's flags, and the function that makes the command's argument from those that the user gave.
_GROUPS: dict[str, tuple[dict[str, Declaration], Callable[..., object]]] = {
    "flags": (DECLARED, lambda **given: secret_flags(given) | validate_options(given)),
    "changed_flags": (DECLARED, lambda **given: validate_options(given)),
    "worker_options": (declarations(WorkerOptions), WorkerOptions),
    "settings": (_SETTINGS, Settings.resolve),
}


def with_flag_groups(command: Callable[..., int | None]) -> Callable[..., None]:
    """Show Typer a signature with one parameter for each flag, and pass the command one for each group."""
    own = signature(command).parameters
    groups = {name: group for name, group in _GROUPS.items() if name in own}

    def wrapper(**values: Any) -> None:
        for name, (declared, build) in groups.items():
            given = {key: values.pop(key) for key in declared}
            values[name] = build(**{key: value for key, value in given.items() if value is not None})
        if "settings" in groups:
            # A command that uses a cluster has connections, and often processes, to close.
            handle_interrupts()
        raise Exit(command(**values) or 0)

    parameters = [each.replace(kind=each.KEYWORD_ONLY) for name, each in own.items() if name not in groups]
    for declared, _ in groups.values():
        parameters += map(_parameter, declared.values())
    wrapper.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper
