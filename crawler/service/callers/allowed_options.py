"""The options that a caller may set. Any option that is not listed here is refused, also in a spec."""

import math
from collections.abc import Mapping
from typing import Any

from crawler.errors import Forbidden, UsageError, about_field
from crawler.options import DECLARED, validate_options
from crawler.service.callers.backend import Backend
from crawler.service.callers.keys import Caller

FOR_ANY_KEY = (
    *("rate", "host_concurrency", "ignore_meta_robots"),
    *("allow_domain", "any_host", "include", "exclude", "ignore_param", "sort_params", "not_trap"),
    *("follow_action_links", "sitemaps"),
    *("max_pages", "max_time", "max_depth", "max_pages_per_host", "max_pages_per_domain", "max_queued"),
    *("timeout", "retries", "retry_delay", "header", "referer", "ignore_cookies", "http2"),
    *("auth", "login", "login_url"),
    *("render", "scroll", "click", "screenshot", "action_timeout", "max_steps"),
    *("content", "content_css", "documents", "chunks", "extract", "item_key", "parse_status", "require"),
    *("archive", "assets", "audit"),
)
FOR_THE_OPERATOR = ("ignore_robots", "user_agent", "contact", "no_verify")
# Each of these holds a worker, or comes back to a site, for longer.
_CEILINGS = {"timeout": 300, "action_timeout": 300, "retries": 10, "max_steps": 1000}
_SLOWEST_RATE = 0.1
_MAX_VALUES, _MAX_PATTERN_LENGTH, _MAX_TEXT_LENGTH = 200, 1000, 16_000


def checked_options(
    backend: Backend, caller: Caller, given: Mapping[str, object], source: str
) -> dict[str, Any]:
    """Validate them, and refuse any that this caller may not set."""
    options: dict[str, Any] = {}
    for name, value in given.items():
        with about_field(name):
            options |= _checked_option(backend, caller, name, value, source)
    return options


def _checked_option(
    backend: Backend, caller: Caller, written: str, given: object, source: str
) -> dict[str, Any]:
    _check_size(written.replace("-", "_"), given, source)
    [(name, value)] = validate_options({written: given}, source).items()
    if name in FOR_THE_OPERATOR and value != getattr(backend.options, name):
        caller.require_operator(f'set the option "{name}"')
    elif name not in FOR_ANY_KEY + FOR_THE_OPERATOR:
        raise Forbidden(f'{source}: the option "{name}" cannot be set through the server')
    if name in _CEILINGS and value > _CEILINGS[name]:
        raise UsageError(f'{source}: the option "{name}" is {value:g}, but must be at most {_CEILINGS[name]}')
    # A rate of 0, and a budget of None, are no limit at all.
    if (most := limits_of(backend, caller).get(name)) and (value or math.inf) > most:
        raise Forbidden(f'{source}: with this key, the option "{name}" must be above 0 and at most {most:g}')
    slowest = min(_SLOWEST_RATE, backend.options.rate or _SLOWEST_RATE)
    if name == "rate" and not caller.is_operator and 0 < value < slowest:
        raise Forbidden(
            f"{source}: with this key, the rate must be at least {slowest:g} a second, "
            "since a host's slowest crawl sets the pace of all others"
        )
    return {name: value}


def limits_of(backend: Backend, caller: Caller) -> dict[str, float]:
    """No key but the operator's may be less polite than the server is."""
    if caller.is_operator:
        return {}
    own = backend.options
    limits = {"rate": own.rate, "host_concurrency": own.host_concurrency, "max_pages": caller.max_pages}
    return {name: most for name, most in limits.items() if most}


def _check_size(name: str, value: object, source: str) -> None:
    """This comes before validation, which compiles regular expressions."""
    values = list(
        value.items() if isinstance(value, Mapping) else value if isinstance(value, list | tuple) else [value]
    )
    longest = _MAX_PATTERN_LENGTH if name in DECLARED and DECLARED[name].unit == "REGEX" else _MAX_TEXT_LENGTH
    if len(values) > _MAX_VALUES or any(len(str(one)) > longest for one in values):
        raise UsageError(
            f'{source}: "{name[:50]}" may have up to {_MAX_VALUES} values of {longest:,} characters'
        )


def complete_options(
    backend: Backend, caller: Caller, checked: Mapping[str, Any], spider_options: Mapping[str, Any]
) -> dict[str, Any]:
    """The flags of a caller's crawl: the server's, unless its spider or the caller differ, and the guards."""
    options = {name: value for name, value in backend.given_options.items() if name not in spider_options}
    options |= checked
    if caller.max_pages and "max_pages" not in checked:
        options["max_pages"] = min(caller.max_pages, spider_options.get("max_pages") or caller.max_pages)
    return options | {"untrusted": True, "allow_private": backend.options.allow_private}
