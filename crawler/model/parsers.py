"""What may be a parser, and what may be passed to one."""

import inspect
import math
from collections.abc import Callable
from functools import lru_cache
from types import FunctionType
from typing import Any

from crawler.errors import UsageError, suggestion

DEFAULT_PARSER = "parse"
# The settings of a request that say what a browser does on its page, and all that imply a browser.
ACTION_SETTINGS = ("scroll", "click", "act", "screenshot")
BROWSER_SETTINGS = ("render", "wait_for", *ACTION_SETTINGS)

# Users may pass these as a parser's arguments when they mean to set them on the request.
_REQUEST_SETTINGS = frozenset({"priority", "headers", "method", "body", "json", "key", *BROWSER_SETTINGS})


def check_function(parser: object) -> None:
    """A request carries only its parser's name, so the parser must have one."""
    if not isinstance(parser, FunctionType) or parser.__name__ == "<lambda>":
        kind = "lambda" if isinstance(parser, FunctionType) else type(parser).__name__
        raise UsageError(
            f"a {kind} cannot be a parser, since workers find parsers by name; "
            "give a function defined with def, and pass it values as keyword arguments"
        )


def check_action(action: FunctionType) -> None:
    if not inspect.iscoroutinefunction(action):
        raise UsageError(f"act needs an async function; write it as: async def {action.__name__}(tab)")
    try:
        _signature(action).bind(None)
    except TypeError:
        raise UsageError(f"act calls {action.__name__}(tab), so it must take that one argument") from None


@lru_cache(maxsize=512)
def check_call(parser: Callable[..., object], names: tuple[str, ...]) -> None:
    """Refuse now a call that would fail later, on another worker and after a fetch."""
    if inspect.iscoroutinefunction(parser) or inspect.isasyncgenfunction(parser):
        raise UsageError(f"{parser.__name__}() is async; write it with a plain def")
    signature = _signature(parser)
    try:
        signature.bind_partial(None, **dict.fromkeys(names))
        signature.bind(None, **dict.fromkeys(names))
    except TypeError as error:
        unknown = next((name for name in names if name not in signature.parameters), "")
        hint = suggestion(unknown, signature.parameters)
        if unknown in _REQUEST_SETTINGS:
            hint = f"; to set it on the request, use .replace({unknown}=...)"
        call = f"{parser.__name__}({', '.join(('page', *names))})"
        raise UsageError(f"{call} does not fit the function: {error}{hint}") from None


def name_arguments(parser: Callable[..., object] | None, values: tuple[object, ...]) -> dict[str, object]:
    """Arguments given by position, under the names that the parser has for them."""
    parameters = list(_signature(parser).parameters.values())[1:] if parser else []
    names = [one.name for one in parameters if one.kind is one.POSITIONAL_OR_KEYWORD]
    if len(values) > len(names):
        raise UsageError("too many arguments for the parser; pass each as name=value")
    return dict(zip(names, values, strict=False))


def _signature(parser: Callable[..., object]) -> inspect.Signature:
    # A decorator may supply some of the arguments of the function that it wraps.
    return inspect.signature(parser, follow_wrapped=False)


def json_copy(value: object, name: str) -> Any:
    """The value as a worker will receive it; a copy, so that later changes do not reach the request."""
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, str):
        # Subclasses such as BeautifulSoup's strings keep their whole document alive.
        return str.__str__(value)
    if isinstance(value, int):
        return int(value)
    if isinstance(value, float) and math.isfinite(value):
        return float(value)
    if isinstance(value, list | tuple):
        return [json_copy(one, name) for one in value]
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {key: json_copy(one, name) for key, one in value.items()}
    kind = "dict with keys that are not text" if isinstance(value, dict) else type(value).__name__
    raise UsageError(
        f'"{name}" holds {value if isinstance(value, float) else "a " + kind}, which JSON cannot carry; '
        "pass text, numbers, True, False, None, or lists and dicts of those"
    )
