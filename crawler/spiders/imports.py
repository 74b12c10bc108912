"""Importing a Python spider and its siblings (the modules in its folder), without changing sys.path.

Each load turns the spider's folder into a package with a unique name, such as `_crawlery_spider_3`.
The modules in it get their own `__import__`, so that `import helpers` looks in that folder first.
As a result, a user's tasks.py does not hide ours, two spiders can each have their own helpers.py,
and an edited file is reloaded by loading it under a new package name. If the spider imports the
project around it, that becomes a package inside the generated one.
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

from crawler.spiders import projects
from crawler.spiders.projects import Import

PACKAGE_PREFIX = "_crawlery_spider_"
_load_numbers = count(1)
# The command line sets this to turn `unload` off. If a spider leaves a file open, Python flushes it at exit
# while the module is loaded. Garbage collection of an unloaded module may lose the buffered data.
keep_until_exit = False
# The files that have been run as a spider or by one.
loaded_files: set[str] = set()


def import_spider(path: Path, project: Path | None = None) -> ModuleType:
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
    package = module_from_spec(ModuleSpec(f"{PACKAGE_PREFIX}{next(_load_numbers)}", None, is_package=True))
    package.__path__ = [str(path.parent)]
    vars(package).update(__project__=project, __siblings__=_package_of(package.__name__, path, project))
    sys.modules[package.__name__] = package
    name = f"{package.__siblings__}.{path.stem.replace('.', '_')}"
    try:
        # The project's __init__.py files run first, and may import the spider themselves.
        import_module(package.__siblings__)
        if name not in sys.modules:
            loader = _Loader(name, str(path))
            spec = spec_from_file_location(name, path, loader=loader, submodule_search_locations=None)
            assert spec is not None
            module = sys.modules[name] = module_from_spec(spec)
            loader.exec_module(module)
    except BaseException:
        unload(name)
        raise
    return sys.modules[name]


def _package_of(generated: str, path: Path, project: Path | None) -> str:
    """The name of the package that holds the spider and its siblings."""
    return ".".join([generated, *projects.package_of(path, project)]) if project else generated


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


def project_of(path: Path) -> tuple[Path | None, bool]:
    """The project that the spider or its siblings import, and whether they can do so without our help."""
    imports = [
        # Seen from the spider's folder, a relative import in a package below it has fewer dots.
        one._replace(level=max(1, one.level - len(file.relative_to(path.parent).parts) + 1))
        if one.level
        else one
        for file, source in source_files(path).items()
        for one in _imports(source)
    ]
    project = projects.find_project(path, imports)
    return project, bool(project and projects.is_installed(project) and all(one.level < 2 for one in imports))


def source_files(path: Path, project: Path | None = None) -> dict[Path, bytes]:
    """The spider's file, and each file beside it or in its project that its imports lead to. None is run."""
    found: dict[Path, bytes] = {}
    waiting = [path]
    if project:
        waiting += projects.imported_files(Import(0, projects.package_of(path, project)), path, project)
    while waiting:
        file = waiting.pop()
        if file in found:
            continue
        found[file] = file.read_bytes()
        for one in _imports(found[file]):
            if project and (one.level or one.module[0] == project.name):
                waiting += projects.imported_files(one, file, project)
            elif file.is_relative_to(path.parent):
                waiting += _sibling_files(one, path.parent)
    return found


def _sibling_files(one: Import, folder: Path) -> Iterator[Path]:
    for name in one.module[:1] or one.names:
        if one.level or _is_sibling(folder, name):
            yield from filter(Path.is_file, [folder / f"{name}.py", *(folder / name).rglob("*.py")])


def syntax_nodes(source: bytes) -> Iterator[ast.AST]:
    try:
        return ast.walk(ast.parse(source))
    except (SyntaxError, ValueError):
        # The error is reported later, with its line, when the file is imported.
        return iter(())


def _imports(source: bytes) -> Iterator[Import]:
    for node in syntax_nodes(source):
        if isinstance(node, ast.Import):
            yield from (Import(0, tuple(alias.name.split("."))) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = tuple(node.module.split(".")) if node.module else ()
            yield Import(node.level, module, tuple(alias.name for alias in node.names))


def _is_sibling(folder: Path, name: str) -> bool:
    if not name or name == "crawler" or name in sys.stdlib_module_names:
        return False
    if (folder / f"{name}.py").is_file() or (folder / name / "__init__.py").is_file():
        return True
    # As in Python itself, a folder without __init__.py counts only if no installed package has its name.
    return (folder / name).is_dir() and name not in sys.modules and find_spec(name) is None


class _Loader(SourceFileLoader):
    """Runs a module with an `__import__` that prefers its project and its siblings."""

    def get_code(self, fullname: str) -> CodeType:
        # Cached bytecode is not used, since it misses an edit that keeps the file's size and is saved
        # within the same second.
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        generated = sys.modules[module.__name__.partition(".")[0]]
        folder, file = Path(generated.__path__[0]), Path(self.path)
        loaded_files.add(self.path)

        def package_with(name: str) -> str | None:
            if generated.__project__ and name == generated.__project__.name:
                return generated.__name__
            # In a spider called redis.py, "import redis" means the library and not the spider itself.
            # It means the library in the rest of the project too.
            sees_siblings = file.is_relative_to(folder) and file != folder / f"{name}.py"
            return generated.__siblings__ if sees_siblings and _is_sibling(folder, name) else None

        def import_siblings_first(
            name: str, globals: Any = None, locals: Any = None, fromlist: Sequence[str] = (), level: int = 0
        ) -> ModuleType:
            top = name.partition(".")[0]
            if level or not (package := package_with(top)):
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
        generated, _, inner_name = name.partition(".")
        project = getattr(sys.modules.get(generated), "__project__", None)
        folder = str(project.parent) if project and inner_name == project.name else path[0]
        return FileFinder(folder, (_Loader, [".py"])).find_spec(name)
