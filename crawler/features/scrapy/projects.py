"""Finding and importing a Scrapy project, or a spider's file that stands alone.

Settings name their classes by import path, so unlike our own spiders these keep their real module names.
"""

import os
import sys
from configparser import ConfigParser
from dataclasses import dataclass
from importlib import import_module, invalidate_caches
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

from scrapy.settings import Settings

from crawler.errors import CrawleryError

# For each module that was imported from a spider's folder: its file, and that file's content at the time.
_imported: dict[str, tuple[Path, bytes]] = {}


@dataclass(frozen=True)
class Project:
    # The folder that has scrapy.cfg, or else the spider's own.
    root: Path
    settings_module: str | None

    @classmethod
    def around(cls, path: Path) -> "Project | None":
        path = path.resolve()
        for folder in (path, *path.parents):
            if (config := folder / "scrapy.cfg").is_file():
                parser = ConfigParser(interpolation=None)
                parser.read(config, encoding="utf-8-sig")
                named = parser.get("settings", os.environ.get("SCRAPY_PROJECT", "default"), fallback=None)
                return cls(folder, os.environ.get("SCRAPY_SETTINGS_MODULE") or named)
        return None

    def enter(self) -> None:
        """Make its modules importable. Those of an edited or of another project are forgotten first."""
        if any(
            not file.is_relative_to(self.root) or _read(file) != text for file, text in _imported.values()
        ):
            for name in _imported:
                sys.modules.pop(name, None)
            _imported.clear()
        invalidate_caches()
        sys.path[:] = [entry for entry in sys.path if entry not in _roots] + [str(self.root)]
        _roots.add(str(self.root))
        if (
            self.settings_module
            and not self._has_module(package := self.settings_module.partition(".")[0])
            and (self.root / package).is_dir()
        ):
            raise CrawleryError(
                f'the project\'s package "{package}" has the name of an installed one; rename it'
            )

    def _has_module(self, name: str) -> bool:
        """Whether the name would be imported from this project, or from no other place."""
        spec = find_spec(name)
        places = [spec.origin or "", *(spec.submodule_search_locations or ())] if spec else []
        is_ours = name in ("crawler", "tasks") or name in sys.stdlib_module_names
        return not is_ours and (
            not spec or any(Path(place).resolve().is_relative_to(self.root) for place in places if place)
        )

    def settings(self) -> Settings:
        settings = Settings()
        if self.settings_module:
            settings.setmodule(self.settings_module, priority="project")
        return settings

    def import_file(self, file: Path) -> ModuleType:
        parts = file.relative_to(self.root).with_suffix("").parts
        if all(map(str.isidentifier, parts)) and self._has_module(parts[0]) and file.suffix == ".py":
            return import_module(".".join(parts))
        name = "_scrapy_spider_" + "_".join(parts).replace(".", "_")
        spec = spec_from_file_location(name, file)
        assert spec and spec.loader
        module = sys.modules[name] = module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    def modules(self) -> dict[str, ModuleType]:
        """Those of its modules that have been imported."""
        found = {}
        for name, module in list(sys.modules.items()):
            if (file := self.own_file(module)) and name.partition(".")[0] not in (
                "crawler",
                "tasks",
                "__main__",
            ):
                found[name] = module
                _imported.setdefault(name, (file, _read(file)))
        return found

    def own_file(self, module: ModuleType | None) -> Path | None:
        """The module's file, if it is the project's. A virtual environment may be in the same folder."""
        name = vars(module).get("__file__") if isinstance(module, ModuleType) else None
        is_inside = (
            isinstance(name, str)
            and name.startswith(f"{self.root}{os.sep}")
            and "site-packages" not in name.removeprefix(str(self.root))
        )
        return Path(str(name)) if is_inside else None


# The folders that `enter` has put on the import path.
_roots: set[str] = set()


def _read(file: Path) -> bytes:
    return file.read_bytes() if file.is_file() else b""
