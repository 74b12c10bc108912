"""A project is a package that holds a spider, as myproj holds myproj/spiders/shop.py."""

import sys
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple


class Import(NamedTuple):
    """One import statement: `from ..a.b import c` is Import(2, ("a", "b"), ("c",))."""

    level: int
    module: tuple[str, ...]
    names: tuple[str, ...] = ()


def find_project(spider: Path, imports: Iterable[Import]) -> Path | None:
    """The outermost folder above the spider that one of its imports names as a package."""
    # A dot in a folder's name would end a module's name there.
    folders = []
    for folder in spider.parents[:-1]:
        if "." in folder.name:
            break
        folders.append(folder)
    found = [index for one in imports if (index := _folder_meant(one, spider, folders)) is not None]
    return folders[max(found)] if found else None


def _folder_meant(one: Import, spider: Path, folders: list[Path]) -> int | None:
    if one.level:
        if not 1 < one.level <= len(folders):
            return None
        index = one.level - 1
        while index + 1 < len(folders) and (folders[index + 1] / "__init__.py").is_file():
            index += 1
        return index
    name = one.module[0]
    # What lies beside the spider comes first, except that a single file cannot be meant by "shop.lib".
    file = spider.with_name(f"{name}.py")
    if spider.with_name(name).is_dir() or (file.is_file() and file != spider and len(one.module) == 1):
        return None
    return next((i for i, each in enumerate(folders) if each.name == name and not _is_library(each)), None)


def _is_library(folder: Path) -> bool:
    """Whether importing the folder's name gives some other module, as for a folder called "json"."""
    return (locations := _importable_from(folder.name)) is not None and folder not in locations


def is_installed(project: Path) -> bool:
    """Whether a worker can import it like any library. Workers lack the first entry of our sys.path."""
    is_beside_script = not sys.flags.safe_path and Path(sys.path[0]).resolve() == project.parent
    return project in (_importable_from(project.name) or ()) and not is_beside_script


def _importable_from(name: str) -> list[Path] | None:
    try:
        spec = find_spec(name)
    except ValueError:
        return []  # It is loaded, but has no spec.
    return [Path(each).resolve() for each in spec.submodule_search_locations or ()] if spec else None


def package_of(spider: Path, project: Path) -> tuple[str, ...]:
    return spider.parent.relative_to(project.parent).parts


def imported_files(one: Import, importer: Path, project: Path) -> Iterator[Path]:
    """The project's files that the statement runs. Its other spiders are left out, so they may change."""
    if one.level >= len(importer.parents):
        return
    folder = importer.parents[one.level - 1] if one.level else project.parent
    modules = [folder.joinpath(*one.module[:end]) for end in range(1, len(one.module) + 1)]
    package = folder.joinpath(*one.module)
    modules += [package / name for name in one.names]
    files = [file for each in modules for file in (each / "__init__.py", each.with_name(f"{each.name}.py"))]
    if "*" in one.names and (package / "__init__.py").is_file():
        files += package.glob("*.py")
    yield from (file for file in files if file.is_relative_to(project) and file.is_file())
