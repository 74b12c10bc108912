"""Importing a Python spider and its siblings (the modules in its folder), without changing sys.path.

Each load turns the spider's folder into a package with a unique name, such as `_crawlery_spider_3`.
The modules in it get their own `__import__`, so that `import helpers` looks in that folder first.
As a result, a user's tasks.py does not hide ours, two spiders can each have their own helpers.py,
and an edited file is reloaded by loading it under a new package name.
"""

import ast
import builtins
import sys
from collections.abc import Iterator, Sequence
from importlib import import_module
from importlib.machinery import FileFinder, ModuleSpec, SourceFileLoader
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from itertools import count
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

PACKAGE_PREFIX = "_crawlery_spider_"
_load_numbers = count(1)
# The command line sets this to turn `unload` off. If a spider leaves a file open, Python flushes it at exit
# while the module is loaded. Garbage collection of an unloaded module may lose the buffered data.
keep_until_exit = False


def import_spider(path: Path) -> ModuleType:
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
    package = module_from_spec(ModuleSpec(f"{PACKAGE_PREFIX}{next(_load_numbers)}", None, is_package=True))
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
        unload(name)
        raise
    return module


def has_run_a_spider() -> bool:
    return _Finder in sys.meta_path


def unload(module_name: str) -> None:
    """Remove a spider and its siblings from sys.modules."""
    if keep_until_exit:
        return
    package = module_name.partition(".")[0]
    for name in list(sys.modules):
        if name.partition(".")[0] == package:
            sys.modules.pop(name, None)


def name_as_imported(module_name: str) -> str | None:
    """A sibling's name without the generated package, or None for any other module."""
    return module_name.partition(".")[2] if module_name.startswith(PACKAGE_PREFIX) else None


def import_sibling(spider: ModuleType, name: str) -> ModuleType:
    return import_module(f"{spider.__name__.partition('.')[0]}.{name}")


def source_files(path: Path) -> dict[Path, bytes]:
    """The spider's file, and every sibling that its import statements lead to. Nothing is run."""
    found: dict[Path, bytes] = {}
    waiting = [path]
    while waiting:
        file = waiting.pop()
        if file in found:
            continue
        found[file] = file.read_bytes()
        for name, is_relative in _imported_names(found[file]):
            if is_relative or _is_sibling(path.parent, name):
                candidates = [path.parent / f"{name}.py", *(path.parent / name).rglob("*.py")]
                waiting += [one for one in candidates if one.is_file()]
    return found


def syntax_nodes(source: bytes) -> Iterator[ast.AST]:
    try:
        return ast.walk(ast.parse(source))
    except (SyntaxError, ValueError):
        # The error is reported later, with its line, when the file is imported.
        return iter(())


def _imported_names(source: bytes) -> Iterator[tuple[str, bool]]:
    """The top-level name in each import statement, and whether the import is relative."""
    for node in syntax_nodes(source):
        if isinstance(node, ast.Import):
            yield from ((alias.name.partition(".")[0], False) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = [node.module] if node.module else [alias.name for alias in node.names]
            yield from ((name.partition(".")[0], node.level > 0) for name in names)


def _is_sibling(folder: Path, name: str) -> bool:
    if not name or name == "crawler" or name in sys.stdlib_module_names:
        return False
    if (folder / f"{name}.py").is_file() or (folder / name / "__init__.py").is_file():
        return True
    # As in Python itself, a folder without __init__.py counts only if no installed package has its name.
    return (folder / name).is_dir() and name not in sys.modules and find_spec(name) is None


class _Loader(SourceFileLoader):
    """Runs a module with an `__import__` that prefers its siblings."""

    def get_code(self, fullname: str) -> CodeType:
        # Cached bytecode is not used, since it misses an edit that keeps the file's size and is saved
        # within the same second.
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        package, _, own_name = module.__name__.partition(".")
        folder = Path(sys.modules[package].__path__[0])

        def import_siblings_first(
            name: str, globals: Any = None, locals: Any = None, fromlist: Sequence[str] = (), level: int = 0
        ) -> ModuleType:
            top = name.partition(".")[0]
            # In a spider called redis.py, "import redis" means the library and not the spider itself.
            is_self = top == own_name and not hasattr(module, "__path__")
            if level or is_self or not _is_sibling(folder, top):
                return builtins.__import__(name, globals, locals, fromlist, level)
            found = builtins.__import__(f"{package}.{name}", globals, locals, fromlist)
            return found if fromlist else sys.modules[f"{package}.{top}"]

        vars(module)["__builtins__"] = {**vars(builtins), "__import__": import_siblings_first}
        super().exec_module(module)


class _Finder:
    """The import hook that finds the modules of the generated packages, and gives them our loader."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if not name.startswith(PACKAGE_PREFIX) or not path:
            return None
        return FileFinder(path[0], (_Loader, [".py"])).find_spec(name)
