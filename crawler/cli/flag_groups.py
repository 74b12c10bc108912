"""Groups of flags that come from declared options. A command receives each group as one parameter."""

from collections.abc import Callable, Collection
from functools import wraps
from typing import Any

import click

from crawler.cli.help import SharedFlag
from crawler.cli.interrupts import handle_interrupts
from crawler.options import DECLARED, Declaration, declarations, flag
from crawler.runtime.settings import SETTING_VARIABLES, Settings, WorkerOptions
from crawler.runtime.variables import SECRET_VARIABLES
from crawler.service.definition import Checks

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

_SETTINGS_HELP = {
    "redis": ("URL", "A Redis that other machines share. Without it, one runs in the state folder."),
    "store": ("URL", "The result store: a PostgreSQL URL or a SQLite file. Default: in the state folder."),
    "state": ("FOLDER", "The state folder. Default: ./.crawlery"),
    "broker": ("URL", "A broker other than Redis, such as amqp://HOST for RabbitMQ."),
    "project": ("NAME", "Keeps these crawls and workers apart from others on the same servers."),
}
_SETTINGS = {
    name: Declaration(name, None, str, unit, "Cluster", f"{text} (${SETTING_VARIABLES[name]})")
    for name, (unit, text) in _SETTINGS_HELP.items()
}
# The flags that --help shows. --help-all shows the others too.
_USUAL = {
    *("rate", "allow_domain", "include", "exclude", "max_pages", "max_depth", "header", "cookies", "render"),
    *("content", "extract", "item_key", "archive", "audit", "workers", "spiders", "redis", "store", "state"),
    *("min_items", "max_failed", "strict"),
}
_ONLY_FOR_CRAWLS = {
    *(name for name, declared in DECLARED.items() if declared.group in ("Scope", "Budgets", "Frontier")),
    *("rate", "host_concurrency", "ignore_robots", "ignore_meta_robots", "retries", "retry_delay"),
    *("archive", "assets", "audit", "parse_timeout"),
} - {"allow_private", "untrusted"}
_ONLY_FOR_ITEMS = {
    "content",
    "content_css",
    "documents",
    "chunks",
    "extract",
    "item_key",
    "require",
    "max_item_mb",
}
# What a server does for all of its callers.
_FOR_SERVERS = (
    *("rate", "host_concurrency", "user_agent", "contact", "ignore_robots"),
    *("allow_private", "proxy", "ca_bundle", "render"),
)
_FIXED_WITHIN_A_RUN = {"dedup", "bloom_error_rate", "item_key", "ignore_param", "sort_params"}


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


def _flag(declared: Declaration, *, hidden: bool) -> Decorator:
    """Its value is None or () unless the user gives it."""
    name, spelling = declared.name, flag(declared.name)
    if declared.kind is bool and (name in DECLARED or declared.default is None):
        # With the --no- form, the user can turn off what a spider or an earlier command has turned on.
        spelling += f"/{flag('no_' + name)}"
    form: dict[str, Any] = {"is_flag": True, "default": None, "words": declared.choices}
    if declared.kind is not bool:
        form = {"type": declared.kind, "metavar": declared.unit, "multiple": declared.default == ()}
    help = option_help(declared)
    return click.option(
        spelling,
        name,
        cls=SharedFlag,
        section=declared.group,
        is_usual=name in _USUAL,
        hidden=hidden,
        help=help,
        **form,
    )


def _group(
    parameter: str,
    declared: dict[str, Declaration],
    build: Callable[..., object],
    without_effect: Collection[str] = (),
) -> Decorator:
    """Flags that have no effect on a command are accepted, so that scripts can pass the same to all."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(command)
        def wrapper(**values: Any) -> Any:
            given = {name: value for name in declared if (value := values.pop(name)) not in (None, ())}
            return command(**values, **{parameter: build(**given)})

        for one in reversed(declared.values()):
            _flag(one, hidden=one.name in without_effect)(wrapper)
        return wrapper

    return decorate


def _resolve_settings(**given: str) -> Settings:
    # A command that uses a cluster has connections, and often processes, to close.
    handle_interrupts()
    return Settings.resolve(**given)


def _open_cluster(**given: str) -> object:
    # `parse` and the like import this file too, and need nothing of Redis.
    from crawler.runtime.cluster import Cluster

    return click.get_current_context().with_resource(Cluster(_resolve_settings(**given)))


crawl_options = _group("options", DECLARED, dict)
changed_options = _group("options", DECLARED, dict, _FIXED_WITHIN_A_RUN)
parse_options = _group("options", DECLARED, dict, _ONLY_FOR_CRAWLS)
fetch_options = _group("options", DECLARED, dict, _ONLY_FOR_CRAWLS | _ONLY_FOR_ITEMS)
server_options = _group("options", {name: DECLARED[name] for name in _FOR_SERVERS}, dict)
check_flags = _group("checks", declarations(Checks), Checks)
worker_flags = _group("workers", declarations(WorkerOptions), WorkerOptions)
demo_worker_flags = _group(
    "workers", declarations(WorkerOptions), WorkerOptions, {"spiders", "browsers", "browser_concurrency"}
)
settings_flags = _group("settings", _SETTINGS, _resolve_settings)
cluster_flags = _group("cluster", _SETTINGS, _open_cluster)
# For a command that sends no tasks.
reader_flags = _group("cluster", _SETTINGS, _open_cluster, {"broker"})
