"""The functions with which a spider takes part in each request: on_session, on_request and on_response."""

import ast
import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any

from crawler.errors import UsageError
from crawler.model.request import Request
from crawler.parsing.page import Page

_PARAMETERS = {"on_session": "session", "on_request": "request", "on_response": "page"}


@dataclass(frozen=True, slots=True)
class Hooks:
    """Each is None if the spider does not define it. They raise only PageError."""

    on_session: Callable[[Any], object] | None = None
    on_request: Callable[[Request], object] | None = None
    on_response: Callable[[Page], object] | None = None
    # Takes a request's `act`, by name or as a function, and Playwright's page. Every Python spider has this.
    act: Callable[[Any, Any], Awaitable[None]] | None = field(default=None, compare=False)


NO_HOOKS = Hooks()


def find_hooks(
    spider: str, functions: Mapping[str, FunctionType], calls: Sequence[ast.Call]
) -> dict[str, FunctionType]:
    """The spider's hooks by name. `calls` holds the calls in its source.

    A function that has a hook's name is a parser if it yields, or if the spider makes a request for it.
    """
    hooks = {}
    for name, parameter in _PARAMETERS.items():
        function = functions.get(name)
        if not function or inspect.isgeneratorfunction(inspect.unwrap(function)) or _is_passed(name, calls):
            continue
        if _takes_one_argument(function) and not inspect.iscoroutinefunction(function):
            hooks[name] = function
        elif not any(_names(call.func, name) for call in calls):
            raise UsageError(f"{spider}: {name} must be a plain function {name}({parameter})")
    return hooks


def _is_passed(name: str, calls: Sequence[ast.Call]) -> bool:
    return any(
        _names(argument, name)
        for call in calls
        if any(_names(call.func, maker) for maker in ("follow", "submit", "Request"))
        for argument in (*call.args, *(keyword.value for keyword in call.keywords))
    )


def _names(node: ast.expr, name: str) -> bool:
    match node:
        case ast.Name(id=found) | ast.Attribute(attr=found) | ast.Constant(value=found):
            return found == name
    return False


def _takes_one_argument(function: FunctionType) -> bool:
    try:
        inspect.signature(function, follow_wrapped=False).bind(None)
    except TypeError:
        return False
    return True
