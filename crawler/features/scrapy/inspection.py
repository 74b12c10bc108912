"""Reading the source of a spider and its components for what is not supported, before it runs."""

import ast
import inspect
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from types import FunctionType

from crawler.spiders.spider import Finding

# Crawlery's downloader does not report these, and None in their place could end up in an item.
_UNSUPPORTED_ATTRIBUTES = ("ip_address", "certificate")


def own_classes(kind: type) -> list[type]:
    """The class and its bases, without those of Scrapy, Crawlery and Python."""
    return [
        one
        for one in kind.__mro__
        if one.__module__.partition(".")[0] not in ("scrapy", "crawler", "builtins", "abc", "typing")
    ]


def find_unsupported(classes: Iterable[type], root: Path, meta_keys: Mapping[str, str]) -> Iterator[Finding]:
    """`meta_keys` are the keys of `meta` to look for, each with its explanation."""
    seen = set()
    for function, first_line, tree in _methods_of(classes):
        for node in ast.walk(tree):
            for subject, text in _unsupported_in(node, meta_keys):
                if subject not in seen:
                    seen.add(subject)
                    line = first_line + getattr(node, "lineno", 1) - 1
                    yield Finding("unsupported", f"{subject} at {_file_of(function, root)} line {line}", text)


def _methods_of(classes: Iterable[type]) -> Iterator[tuple[FunctionType, int, ast.AST]]:
    for value in (value for kind in classes for base in own_classes(kind) for value in vars(base).values()):
        # A function whose source cannot be read is checked only while it runs.
        with suppress(OSError, TypeError, SyntaxError, ValueError):
            if isinstance(function := inspect.unwrap(getattr(value, "__func__", value)), FunctionType):
                lines, first = inspect.getsourcelines(function)
                yield function, first, ast.parse(textwrap.dedent("".join(lines)))


def _file_of(function: FunctionType, root: Path) -> str:
    """Its path in the project, or else from its package on, which tells whose code it is."""
    file = Path(function.__code__.co_filename)
    if file.is_relative_to(root) and "site-packages" not in file.relative_to(root).parts:
        return file.relative_to(root).as_posix()
    depth = function.__module__.count(".") + 1 + (file.name == "__init__.py")
    return "/".join(file.parts[-depth:])


def _unsupported_in(node: ast.AST, meta_keys: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    keys: list[ast.expr | None] = []
    match node:
        case ast.Attribute(attr=name, value=ast.Name(id="response")) if name in _UNSUPPORTED_ATTRIBUTES:
            yield f"response.{name}", "Crawlery's downloader does not report it"
        case ast.keyword(arg="meta", value=ast.Dict() as meta):
            keys = [
                key for key, value in zip(meta.keys, meta.values, strict=True) if getattr(value, "value", 1)
            ]
        case ast.Subscript(value=ast.Attribute(attr="meta"), ctx=ast.Store()):
            keys = [node.slice]
    for key in keys:
        if isinstance(key, ast.Constant) and isinstance(key.value, str) and key.value in meta_keys:
            yield f'meta["{key.value}"]', meta_keys[key.value]
