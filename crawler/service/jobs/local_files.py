"""Finding a definition's spider and seed lists on a worker, which need not be the machine that seeded it."""

import os
import socket
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from crawler.errors import CrawleryError
from crawler.service.saved_definition import SavedDefinition
from crawler.spiders.adapters import split_named_target
from crawler.spiders.loading import candidates, load_spider
from crawler.spiders.spec.page_types import SpecSpider
from crawler.spiders.spider import Spider


class LocalFiles:
    """A file is sought where the command had it, and then in the worker's --spiders folders."""

    def __init__(self, saved: SavedDefinition, spider_folders: Sequence[Path]) -> None:
        self._saved, self._spider_folders = saved, [folder.resolve() for folder in spider_folders]
        home = Path(saved.folder)
        # A spider may open files by relative paths, so it runs in the folder that stands for the command's.
        is_home_shared = any(
            home.is_relative_to(one) or one.is_relative_to(home) for one in self._spider_folders
        )
        copies = [*(one / home.name for one in self._spider_folders), *self._spider_folders]
        self.folder = next(
            (one for one in ([home] if is_home_shared else []) + copies if one.is_dir()), Path.cwd()
        )

    def find(self, name: str) -> str:
        if not (path := self._search(name)):
            raise self._missing(name)
        return str(path)

    def _search(self, name: str) -> Path | None:
        given = Path(name).expanduser()
        places = [Path(self._saved.folder, given)]
        places += [
            folder / part for folder in (self.folder, *self._spider_folders) for part in (given, given.name)
        ]
        return next((path for path in places if os.path.isfile(path)), None)

    def load_spider(self, target: str, arguments: Mapping[str, str]) -> Spider:
        source = self._saved.spider
        if split_named_target(target):
            return load_spider(target, arguments)
        if source.kind == "spec":
            if not (path := self._edited_spec(target)):
                return SpecSpider(source)
        else:
            # As for any page, a worker runs code only from its own folders.
            original = Path(self._saved.folder, target).resolve()
            is_allowed = original.is_file() and any(map(original.is_relative_to, self._spider_folders))
            if not (
                path := original
                if is_allowed
                else next(iter(candidates(source.name, self._spider_folders)), None)
            ):
                raise self._missing(source.name)
        spider = load_spider(path, arguments)
        spider.source = replace(spider.source, name=source.name)
        return spider

    def _edited_spec(self, target: str) -> Path | None:
        """A copy on another machine counts only if it is newer than the last spec read, and is no old one."""
        if not (path := self._search(target)):
            return None
        if path.resolve() == self._saved.original_spider_file():
            return path
        # A deployment gives new times to files whose text it leaves as it was.
        is_newer = path.stat().st_ctime > self._saved.read_at
        return path if is_newer and not self._saved.has_replaced(load_spider(path).source) else None

    def _missing(self, name: str) -> CrawleryError:
        return CrawleryError(
            f"{name} is missing from {', '.join(map(str, self._spider_folders))} on {socket.gethostname()}; "
            "copy it there, or start the worker with --spiders FOLDER"
        )
