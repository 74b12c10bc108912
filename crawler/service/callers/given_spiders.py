"""The spider of a caller's crawl: the built-in one, a spec as text, or one that the workers have."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from crawler.errors import CrawleryError, Forbidden, NotFound, UsageError, suggestion
from crawler.options import SECRET
from crawler.service.callers.allowed_options import checked_options
from crawler.service.callers.backend import Backend
from crawler.service.callers.keys import Caller
from crawler.spiders.confinement import TooCostly, confined
from crawler.spiders.loading import load_spider, spec_spider
from crawler.spiders.spec.page_types import SpecSpider
from crawler.spiders.spider import Spider, SpiderSource

MAX_SPEC_LENGTH = 100_000
# Messages call it this. It has no extension, so nothing takes it for a file.
_SPEC_NAME = "the spec"
_SPEC_SECONDS, _IMPORT_SECONDS = 2, 60


@dataclass(frozen=True)
class OfferedSpider:
    source: SpiderSource
    folder: str
    options: dict[str, Any] = field(repr=False)


def given_spec(backend: Backend, caller: Caller, text: str) -> Spider:
    try:
        return _checked_spec(backend, caller, text)
    except CrawleryError as error:
        # This holds even if it is about one of the spec's options.
        error.field = "spec"
        raise


def _checked_spec(backend: Backend, caller: Caller, text: str) -> Spider:
    if len(text) > MAX_SPEC_LENGTH:
        raise UsageError(f"the spec has {len(text):,} characters, but may have up to {MAX_SPEC_LENGTH:,}")
    try:
        # Loading a spec tries its selectors and expressions, so that is first done where it can be ended.
        confined(partial(_try_spec, text), _SPEC_SECONDS)
    except TooCostly as error:
        raise UsageError(f"the spec cannot be loaded, since {error.detail}") from None
    spider = spec_spider(_SPEC_NAME, text)
    assert isinstance(spider, SpecSpider)
    checked_options(backend, caller, spider.options, _SPEC_NAME)
    if SECRET & spider.options.keys() or spider.has_login_in_start:
        raise UsageError('every key can read a spec, so give its headers and logins in "options" instead')
    return spider


def _try_spec(text: str) -> None:
    try:
        spec_spider(_SPEC_NAME, text)
    except RecursionError:
        raise UsageError("the spec is nested too deeply") from None


def offered_spiders(backend: Backend) -> dict[str, Path]:
    """By its name, the folder of each file that callers may name."""
    return {
        file.name: folder
        for folder in reversed(backend.offered_folders)
        for file in sorted(folder.iterdir())
        if file.suffix in (".py", ".toml") and file.is_file() and not file.name.startswith((".", "_"))
    }


def offered_spider(
    backend: Backend, caller: Caller, name: str, arguments: Mapping[str, str]
) -> OfferedSpider:
    offered = offered_spiders(backend)
    if not (file := next((one for one in (name, f"{name}.py", f"{name}.toml") if one in offered), None)):
        hint = suggestion(name, offered) if offered else "; `crawlery serve --spiders FOLDER` offers some"
        raise NotFound(f'the server offers no spider named "{name}"{hint}')
    # The server must not keep a spider's modules, nor end with one that crashes.
    load = partial(_load, offered[file], file, dict(arguments), caller.is_operator)
    return confined(load, _IMPORT_SECONDS, reuses_child=False)


def _is_safe_with_any_arguments(spider: Spider) -> bool:
    """An argument may name a seed's host, which then gets the spider's login.

    Another framework's spider takes any argument, and sets the attribute of that name.
    """
    has_login = bool(SECRET & spider.options.keys() or spider.hooks.on_session or spider.hooks.on_request)
    has_login = has_login or (isinstance(spider, SpecSpider) and spider.has_login_in_start)
    return spider.source.kind in ("python", "spec") and not has_login


def _load(folder: Path, file: str, arguments: dict[str, str], is_for_operator: bool) -> OfferedSpider:
    os.chdir(folder)
    if not (is_for_operator and arguments):
        spider = load_spider(file)
        if arguments and not _is_safe_with_any_arguments(spider):
            raise Forbidden(f"only the operator's key may give arguments to {file}")
    else:
        spider = load_spider(file, arguments)
    return OfferedSpider(spider.source, str(folder), spider.options)
