"""Loading a spider from its file, and finding the same spider again on a worker."""

import weakref
from collections.abc import Mapping, Sequence
from dataclasses import replace
from hashlib import sha256
from pathlib import Path, PurePosixPath

from crawler import feature_list
from crawler.errors import CrawleryError, suggestion
from crawler.spiders import imports
from crawler.spiders.adapters import loader_for_file, loader_for_kind, split_named_target
from crawler.spiders.python import PythonSpider
from crawler.spiders.site.spider import SiteSpider
from crawler.spiders.spec.page_types import SpecSpider
from crawler.spiders.spec.toml_file import spec_text
from crawler.spiders.spider import Spider, SpiderSource
from crawler.spiders.tracebacks import describe


def site_spider() -> Spider:
    return SiteSpider(SpiderSource("site"))


def is_spider(target: str) -> bool:
    return bool(split_named_target(target)) or (
        "://" not in target and target.lower().endswith((".py", ".toml"))
    )


def load_spider(
    target: str | Path, arguments: Mapping[str, str] | None = None, near: str | None = None
) -> Spider:
    """Load a .py spider, a .toml spec or "KIND:NAME" afresh.

    Only an adapter's spider takes its `arguments` now. Its project is the one around `near`, or this folder.
    """
    if (named := split_named_target(str(target))) and (loader := loader_for_kind(named[0])):
        return loader.load_by_name(named[1], dict(arguments or {}), Path(near or "."))
    path = Path(target)
    suffix = path.suffix.lower()
    if suffix not in (".py", ".toml"):
        raise CrawleryError(f"{path} is not a spider; give a .py file or a .toml spec")
    try:
        file = path.resolve()
        name = file.relative_to(Path.cwd()).as_posix() if file.is_relative_to(Path.cwd()) else file.name
        if suffix == ".py" and (loader := loader_for_file(file.read_bytes())):
            return loader.load_file(file, name, dict(arguments or {}))
        if suffix == ".py":
            project, is_installed = imports.project_of(file)
            project = None if is_installed else project
            return _python_spider(file, name, project, imports.source_files(file, project))
        text = spec_text(file.read_bytes(), name)
    except FileNotFoundError:
        others = [str(other) for other in path.parent.glob("*") if other.suffix in (".py", ".toml")]
        raise CrawleryError(f"there is no spider at {path}{suggestion(str(path), others)}") from None
    except OSError as error:
        raise CrawleryError(f"cannot read {error.filename or path}: {error.strerror}") from None
    return spec_spider(name, text)


def spec_spider(name: str, text: str) -> Spider:
    return SpecSpider(SpiderSource("spec", name, sha256(text.encode()).hexdigest(), text))


def find_spider(source: SpiderSource, folders: Sequence[Path]) -> Spider:
    """Load a crawl's spider on a worker. Nothing is cached, so the caller should keep the result."""
    if source.kind == "site":
        return site_spider()
    if source.kind == "spec":
        return SpecSpider(source)
    if loader := loader_for_kind(source.kind):
        return loader.find(source, folders)
    if source.kind != "python":
        stored: Spider = feature_list.modules_of("stored_spider")[source.kind].load(source)
        return stored
    files = candidates(source.name, folders)
    for file in files:
        try:
            # Only the digest tells whether the crawl counts the project as part of its spider.
            for project in dict.fromkeys([None, imports.project_of(file)[0]]):
                sources = imports.source_files(file, project)
                if _digest(file, project, sources) == source.digest:
                    return _python_spider(file, source.name, project, sources)
        except (CrawleryError, OSError) as error:
            raise CrawleryError(
                f"the spider {source.name} is not importable on this worker: {error}"
            ) from error
    if files:
        raise CrawleryError(
            f"the spider {files[0]}, or a file that it imports, is different from the crawl's; "
            "copy the same files here, or resume the crawl to adopt the edit"
        )
    raise CrawleryError(
        f"the spider {source.name} is missing from {', '.join(map(str, folders)) or 'this worker'}; "
        "copy it there, or start the worker with --spiders FOLDER"
    )


def reload_spider(source: SpiderSource, path: str | None) -> Spider:
    """A crawl's spider as it is now, on a machine that has its file."""
    file = next((name for name in (path, source.name) if name and Path(name).is_file()), None)
    if loader := loader_for_kind(source.kind):
        return loader.reload(source, Path(file or "."))
    spider = load_spider(file or source.name)
    spider.source = replace(spider.source, name=source.name)
    return spider


def candidates(name: str, folders: Sequence[Path]) -> list[Path]:
    """Where spiders/shop.py may be: under that path or, if the folder is spiders/ itself, as shop.py."""
    parts = PurePosixPath(name).parts
    found = []
    for folder in (folder.resolve() for folder in folders):
        for first in range(len(parts)):
            file = folder.joinpath(*parts[first:]).resolve()
            if file.is_relative_to(folder) and file.suffix.lower() == ".py" and file.is_file():
                found.append(file)
    return found


def _digest(file: Path, project: Path | None, sources: dict[Path, bytes]) -> str:
    digest = sha256(b"project" if project else b"")
    for path, source in sorted(sources.items()):
        # Git may check the same file out with other line ends on another machine.
        content = sha256(source.replace(b"\r\n", b"\n")).hexdigest()
        digest.update(ascii((path.relative_to(project or file.parent).as_posix(), content)).encode())
    return digest.hexdigest()


def _python_spider(file: Path, name: str, project: Path | None, sources: dict[Path, bytes]) -> Spider:
    try:
        module = imports.import_spider(file, project)
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        raise CrawleryError(describe(error, file, project=project)) from error
    try:
        source = SpiderSource("python", name, _digest(file, project, sources))
        spider = PythonSpider(source, module, sources.values(), project)
    except CrawleryError:
        imports.unload(module.__name__)
        raise
    # A long-running worker loads many versions of a spider, and must not keep them all in memory.
    weakref.finalize(spider, imports.unload, module.__name__).atexit = False
    return spider
