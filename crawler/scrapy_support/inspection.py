"""Reading a spider's source for what must be known before it runs: its state, and what is not supported."""

import ast
import inspect
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from crawler.spiders.spider import Finding

# These run once in every process, so what they set is the same everywhere.
_SET_UP_METHODS = {
    "__init__",
    "__new__",
    "__init_subclass__",
    "from_crawler",
    "from_settings",
    "update_settings",
}
_CHANGING_METHODS = set(
    "add append appendleft clear discard extend insert pop popitem popleft remove setdefault update "  # noqa: SIM905
    "write writerow writerows execute put".split()
)
_CONTAINERS = (list, dict, set)
_READS_STATS = "reads the stats"
_NOT_SENT = "nothing sends this signal"
UNSUPPORTED_ATTRIBUTES = {
    "signals.spider_idle": "the crawl ends without sending this signal",
    **{
        f"signals.{name}": _NOT_SENT
        for name in ("bytes_received", "headers_received", "scheduler_empty", "request_dropped")
    },
    **{
        f"engine.{name}": "yield the request from a callback instead"
        for name in ("download", "download_async")
    },
    **{
        f"engine.{name}": "the crawl is run by Crawlery"
        for name in ("pause", "unpause", "slot", "scraper", "downloader")
    },
}
UNSUPPORTED_META = {
    "proxy": "give --proxy, which applies to all requests",
    "playwright": "give --render, which applies to all requests",
    "splash": "give --render, which applies to all requests",
    "download_slot": "the rate applies to each host",
    "bindaddress": "requests leave from the worker's default address",
    "dont_obey_robotstxt": "robots.txt applies to all requests or to none",
    "download_timeout": "--timeout applies to all requests",
}


class Method(NamedTuple):
    node: ast.FunctionDef | ast.AsyncFunctionDef
    file: Path
    # What to add to a node's line number, and the global names of the method's module.
    offset: int
    globals: dict[str, object]

    def place(self, node: ast.AST) -> str:
        return f"{self.file.name} line {getattr(node, 'lineno', 1) + self.offset}"


def own_classes(kind: type) -> list[type]:
    """The class and its bases, without those of Scrapy, Crawlery and Python."""
    return [
        one
        for one in kind.__mro__
        if one.__module__.partition(".")[0] not in ("scrapy", "crawler", "builtins", "abc", "typing")
    ]


def methods_of(classes: Iterable[type]) -> list[Method]:
    found = []
    for value in (value for kind in classes for base in own_classes(kind) for value in vars(base).values()):
        # A function whose source cannot be read is checked only while it runs.
        with suppress(OSError, TypeError, SyntaxError, AttributeError):
            function = inspect.unwrap(getattr(value, "__func__", value))
            lines, first = inspect.getsourcelines(function)
            node = ast.parse(textwrap.dedent("".join(lines))).body[0]
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                found.append(
                    Method(node, Path(function.__code__.co_filename), first - 1, function.__globals__)
                )
    return found


def find_state(methods: Iterable[Method]) -> str | None:
    """The first thing that ties the spider to one process, in words."""
    for method in methods:
        # The last step has the whole run's stats, so a handler of its signals may read them.
        is_last = method.node.name in ("closed", "close", "spider_closed") or any(
            one.arg == "reason" for one in method.node.args.args
        )
        for node in () if method.node.name in _SET_UP_METHODS else ast.walk(method.node):
            if (what := _state_in(node, method)) and not (is_last and what == _READS_STATS):
                return f"{method.place(node)} {what}"
    return None


def _state_in(node: ast.AST, method: Method) -> str | None:
    match node:
        case ast.Global(names=[name, *_]):
            return f"keeps state in {name}"
        case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
            return _shared_name(node, method)
        case ast.Call(func=ast.Attribute(attr="get_value" | "get_stats")):
            return _READS_STATS
        case ast.Call(func=ast.Attribute(attr=name, value=owner)) if name in _CHANGING_METHODS:
            return None if isinstance(owner, ast.Name) and owner.id == "self" else _shared_name(owner, method)
        case ast.Call(func=ast.Name(id="next"), args=[ast.Attribute() as owner, *_]):
            return _shared_name(owner, method)
        case ast.Call(args=[_, callback, *_], func=maker) if ast.unparse(maker).endswith(
            ("Request", "follow")
        ):
            return _function_as_callback(callback, method)
        case ast.keyword(arg="callback" | "errback", value=callback):
            return _function_as_callback(callback, method)
        case ast.keyword(arg="meta" | "cb_kwargs", value=ast.Dict(values=values)):
            names = [one.id for one in values if isinstance(one, ast.Name)]
            passed = next(
                (name for name in names if name == "response" or "loader" in name or "selector" in name), None
            )
            return passed and f"passes {passed} to a callback, which cannot go to another process"
    return None


def _function_as_callback(callback: ast.expr, method: Method) -> str | None:
    inner = {
        node.name
        for node in ast.walk(method.node)
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    }
    is_named = isinstance(callback, ast.Name) and (callback.id in inner or callback.id in method.globals)
    return (
        "has a callback that is no method of the spider"
        if is_named or isinstance(callback, ast.Lambda)
        else None
    )


def _shared_name(target: ast.AST, method: Method) -> str | None:
    """Say so if the target belongs to the spider, to a class or to the module, and so outlasts the call."""
    path: list[ast.AST] = [target]
    while isinstance(path[-1], ast.Attribute | ast.Subscript):
        path.append(path[-1].value)
    root = path[-1].id if isinstance(path[-1], ast.Name) else ""
    is_local = any(
        isinstance(one, ast.Name) and one.id == root and isinstance(one.ctx, ast.Store)
        for one in ast.walk(method.node)
    )
    is_global = not is_local and isinstance(method.globals.get(root), (*_CONTAINERS, type))
    if root not in ("self", "cls", "spider") and not is_global:
        return None
    named = path[-2] if len(path) > 1 and isinstance(path[-2], ast.Attribute) else path[-1]
    return f"keeps state in {ast.unparse(named)}"


def mentions(methods: Iterable[Method], names: set[str]) -> bool:
    """Whether a method has one of these names, or uses an attribute that does."""
    return any(
        method.node.name in names
        or any(isinstance(node, ast.Attribute) and node.attr in names for node in ast.walk(method.node))
        for method in methods
    )


def find_unsupported(methods: Iterable[Method]) -> Iterator[Finding]:
    seen = set()
    for method in methods:
        for node in ast.walk(method.node):
            for name, text in _unsupported_in(node):
                if name not in seen:
                    seen.add(name)
                    yield Finding("unsupported", f"{name} at {method.place(node)}", text)


def _unsupported_in(node: ast.AST) -> Iterator[tuple[str, str]]:
    keys: list[ast.expr | None] = []
    match node:
        case ast.Attribute(attr=name, value=ast.Attribute(attr=owner) | ast.Name(id=owner)):
            if text := UNSUPPORTED_ATTRIBUTES.get(f"{owner}.{name}"):
                yield f"{owner}.{name}", text
        case ast.keyword(arg="meta", value=ast.Dict() as meta):
            keys = meta.keys
        case ast.Subscript(value=ast.Attribute(attr="meta"), ctx=ast.Store()):
            keys = [node.slice]
    for key in keys:
        if isinstance(key, ast.Constant) and isinstance(key.value, str) and key.value in UNSUPPORTED_META:
            yield f'meta["{key.value}"]', UNSUPPORTED_META[key.value]


def state_of(spider: object) -> dict[str, object]:
    """Enough about the spider's attributes to notice that a callback has changed one."""
    values = {name: value for kind in own_classes(type(spider)) for name, value in vars(kind).items()} | vars(
        spider
    )
    return {
        name: (id(value), len(value) if isinstance(value, _CONTAINERS) else 0)
        for name, value in values.items()
    }
