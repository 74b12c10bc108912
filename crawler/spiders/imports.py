"""Importing a spider and the files beside it, without touching sys.path.

Each load makes the spider's folder a package with a private name, and gives its modules an
`__import__` that looks there first. So a user's tasks.py hides nothing of ours, two spiders each get
their own helpers.py, and an edited file is simply loaded again under another name.
"""

import ast
import builtins
import sys
from collections.abc import Iterator, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from itertools import count
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

_PREFIX = "_crawlery_spider_"
_loads = count(1)


def import_spider(path: Path) -> ModuleType:
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
    package = module_from_spec(ModuleSpec(f"{_PREFIX}{next(_loads)}", None, is_package=True))
    package.__path__ = [str(path.parent)]
    sys.modules[package.__name__] = package
    name = f"{package.__name__}.{path.stem.replace('.', '_')}"
    loader = _Loader(name, str(path))
    spec = spec_from_file_location(name, path, loader=loader, submodule_search_locations=None)
    assert spec is not None
    module = sys.modules[name] = module_from_spec(spec)
    try:
        loader.exec_module(module)
    except BaseException:
        forget(name)
        raise
    return module


def has_run_a_spider() -> bool:
    return _Finder in sys.meta_path


def forget(module_name: str) -> None:
    """Drop a loaded spider and its neighbours."""
    package = module_name.partition(".")[0]
    for name in list(sys.modules):
        if name.partition(".")[0] == package:
            sys.modules.pop(name, None)


def public_name(module_name: str) -> str | None:
    """The name that a spider imports a neighbour by; None for any other module."""
    return module_name.partition(".")[2] if module_name.startswith(_PREFIX) else None


def import_neighbour(spider: ModuleType, name: str) -> ModuleType:
    return import_module(f"{spider.__name__.partition('.')[0]}.{name}")


def source_files(path: Path) -> dict[Path, bytes]:
    """The spider's file, and every neighbour that its import statements lead to. Nothing is run."""
    found: dict[Path, bytes] = {}
    waiting = [path]
    while waiting:
        file = waiting.pop()
        if file in found:
            continue
        found[file] = file.read_bytes()
        for name, is_relative in _imported_names(found[file]):
            if is_relative or _is_neighbour(path.parent, name):
                beside = [path.parent / f"{name}.py", *(path.parent / name).rglob("*.py")]
                waiting += [one for one in beside if one.is_file()]
    return found


def syntax_nodes(source: bytes) -> Iterator[ast.AST]:
    try:
        return ast.walk(ast.parse(source))
    except (SyntaxError, ValueError):
        # Importing the file reports this, with its line.
        return iter(())


def _imported_names(source: bytes) -> Iterator[tuple[str, bool]]:
    for node in syntax_nodes(source):
        if isinstance(node, ast.Import):
            yield from ((alias.name.partition(".")[0], False) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = [node.module] if node.module else [alias.name for alias in node.names]
            yield from ((name.partition(".")[0], node.level > 0) for name in names)


def _is_neighbour(folder: Path, name: str) -> bool:
    if not name or name == "crawler" or name in sys.stdlib_module_names:
        return False
    if (folder / f"{name}.py").is_file() or (folder / name / "__init__.py").is_file():
        return True
    # As in Python itself, a folder without __init__.py gives way to an installed package.
    return (folder / name).is_dir() and name not in sys.modules and find_spec(name) is None


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        # Cached bytecode misses an edit that keeps the file's size within one second.
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        package, _, own_name = module.__name__.partition(".")
        folder = Path(sys.modules[package].__path__[0])

        def import_here(
            name: str, globals: Any = None, locals: Any = None, fromlist: Sequence[str] = (), level: int = 0
        ) -> ModuleType:
            top = name.partition(".")[0]
            # A spider named after a library means the library, not itself.
            is_self = top == own_name and not hasattr(module, "__path__")
            if level or is_self or not _is_neighbour(folder, top):
                return builtins.__import__(name, globals, locals, fromlist, level)
            found = builtins.__import__(f"{package}.{name}", globals, locals, fromlist)
            return found if fromlist else sys.modules[f"{package}.{top}"]

        vars(module)["__builtins__"] = {**vars(builtins), "__import__": import_here}
        super().exec_module(module)


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if not name.startswith(_PREFIX) or not path:
            return None
        place = Path(path[0], name.rpartition(".")[2])
        for file in (place / "__init__.py", place.with_name(f"{place.name}.py")):
            if file.is_file():
                return spec_from_file_location(name, file, loader=_Loader(name, str(file)))
        if not place.is_dir():
            return None
        spec = ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = [str(place)]
        return spec
