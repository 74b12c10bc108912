"""Loading a Scrapy spider by its file or its name, and finding the same one again on a worker."""

import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from hashlib import sha256
from pathlib import Path
from types import FunctionType, ModuleType

import scrapy
from scrapy.settings import BaseSettings
from scrapy.spiderloader import get_spider_loader
from scrapy.utils.misc import load_object
from scrapy.utils.spider import iter_spider_classes

from crawler.errors import CrawleryError, suggestion
from crawler.features.scrapy.engine.crawl_state import LoadedSpider
from crawler.features.scrapy.engine.event_loop import event_loop
from crawler.features.scrapy.projects import Project
from crawler.features.scrapy.spider import ScrapySpider
from crawler.spiders import imports
from crawler.spiders.loading import candidates
from crawler.spiders.spider import SpiderSource
from crawler.spiders.tracebacks import describe

SCRAPY_PREFIX = "scrapy:"
SpiderClass = type[scrapy.Spider]


def load_file(file: Path, name: str, arguments: dict[str, str]) -> ScrapySpider:
    def choose() -> SpiderClass:
        # As in `scrapy runspider`, the last of several is taken.
        if classes := list(iter_spider_classes(project.import_file(file))):
            return classes[-1]
        raise CrawleryError("it has no scrapy.Spider that has a name, and no function parse(page)")

    project = Project.around(file) or Project(file.parent, None)
    return _load(project, name, arguments, choose, file)


def load_by_name(name: str, arguments: dict[str, str], near: Path) -> ScrapySpider:
    if not (project := Project.around(near)):
        raise CrawleryError(
            f"{SCRAPY_PREFIX}{name} needs a Scrapy project, but no folder here or above has scrapy.cfg"
        )
    return _load(
        project, SCRAPY_PREFIX + name, arguments, lambda: _named(project, name), project.root / "scrapy.cfg"
    )


def _named(project: Project, name: str) -> SpiderClass:
    loader = get_spider_loader(project.settings())
    if name not in loader.list():
        raise CrawleryError(f'the project has no spider named "{name}"{suggestion(name, loader.list())}')
    return loader.load(name)


def reload(source: SpiderSource, near: Path) -> ScrapySpider:
    """The crawl's spider as it is now. `near` is its file, or a folder of its project."""
    stored = json.loads(source.text)
    around = Project.around(near) if stored["settings"] else None
    project = Project(
        around.root if around else near.resolve().parent if near.is_file() else near.resolve(),
        stored["settings"],
    )
    return _load_stored(project, source)


def find(source: SpiderSource, folders: Sequence[Path]) -> ScrapySpider:
    if not source.dedicated_workers:
        raise CrawleryError(
            "an earlier Crawlery began this run; resume it in its project's folder to start it again"
        )
    stored = json.loads(source.text)
    roots = [project.root for folder in folders if (project := Project.around(folder))]
    # The project may also be a folder within one of the worker's.
    roots += [config.parent.resolve() for folder in folders for config in folder.glob("*/scrapy.cfg")]
    if not stored["settings"]:
        roots += [file.parent for file in candidates(source.name, folders)]
    for root in (root for root in roots if (root / stored["file"]).is_file()):
        spider = _load_stored(Project(root, stored["settings"]), source)
        if spider.source.digest != source.digest:
            raise CrawleryError(
                f"the spider {source.name} in {root}, or a file that it uses, is different from the crawl's; "
                "copy the same files here, or resume the crawl to adopt the edit"
            )
        # Scrapy's command sets this, and `get_project_settings` reads it whatever the current folder is.
        if stored["settings"]:
            os.environ["SCRAPY_SETTINGS_MODULE"] = stored["settings"]
        return spider
    raise CrawleryError(
        f"the spider {source.name} is missing from {', '.join(map(str, folders)) or 'this worker'}; "
        "copy it there, or start the worker with --spiders FOLDER"
    )


def _load_stored(project: Project, source: SpiderSource) -> ScrapySpider:
    stored = json.loads(source.text)
    file = (project.root / stored["file"]).resolve()
    if not (file.is_relative_to(project.root) and file.is_file()):
        raise CrawleryError(f"the spider {source.name} is not here; run this command in its project's folder")
    return _load(
        project,
        source.name,
        stored["arguments"],
        lambda: getattr(project.import_file(file), stored["class"]),
        file,
    )


def _load(
    project: Project, name: str, arguments: dict[str, str], choose: Callable[[], SpiderClass], file: Path
) -> ScrapySpider:
    """`file` is what an error names if it has no line of the user's."""

    async def load() -> ScrapySpider:
        project.enter()
        try:
            settings = project.settings()
            # As in Scrapy, every spider module is imported, since one may set up what another relies on.
            get_spider_loader(settings)
            kind, class_settings = choose(), settings.copy()
            kind.update_settings(class_settings)
            # Loading these classes now reports a mistake in them before the crawl.
            components = list(_component_classes(class_settings))
        finally:
            modules = project.modules()
        if not (path := project.own_file(sys.modules.get(kind.__module__))):
            raise CrawleryError(f"its class is not in a file under {project.root}")
        imports.loaded_files.update(str(module.__file__) for module in modules.values())
        stored = {
            "file": path.relative_to(project.root).as_posix(),
            "class": kind.__name__,
            "settings": project.settings_module,
            "arguments": arguments,
        }
        source = SpiderSource("scrapy", name, _digest(project, [kind, *components]), json.dumps(stored))
        return ScrapySpider(
            source, LoadedSpider(kind, settings, arguments, path, project.root, modules), class_settings
        )

    try:
        return event_loop().run(load())
    except (Exception, SystemExit) as error:
        raise CrawleryError(describe(error, file, project=project.root)) from error


def _component_classes(settings: BaseSettings) -> Iterator[type]:
    for name in ("DOWNLOADER_MIDDLEWARES", "SPIDER_MIDDLEWARES", "ITEM_PIPELINES", "EXTENSIONS"):
        for path, place in settings.getdict(name).items():
            if place is not None and isinstance(kind := load_object(path), type):
                yield kind


def _digest(project: Project, classes: list[type]) -> str:
    """A hash of the files that define the classes and the settings, and of the project's that those use."""
    waiting = [base.__module__ for kind in classes for base in kind.__mro__] + [project.settings_module or ""]
    files: dict[str, Path] = {}
    while waiting:
        name = waiting.pop()
        if (
            name not in files
            and (file := project.own_file(sys.modules.get(name)))
            and name.partition(".")[0] != "crawler"
        ):
            files[name] = file
            # A package gains an attribute for each module of it that anything imports.
            values = () if file.name == "__init__.py" else vars(sys.modules[name]).values()
            waiting += [
                one.__name__ if isinstance(one, ModuleType) else one.__module__
                for one in values
                if isinstance(one, ModuleType | type | FunctionType)
            ]
    # Git may check the same file out with other line ends on another machine.
    return sha256(
        b"\0".join(files[name].read_bytes().replace(b"\r\n", b"\n") for name in sorted(files))
    ).hexdigest()
