"""The pictures of items. The server fetches those that are URLs, so that the browser calls no other host."""

from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath

from crawler.errors import CrawleryError
from crawler.options import WITHOUT_BROWSER
from crawler.service.callers.backend import Backend
from crawler.service.callers.keys import Caller
from crawler.service.callers.seed_urls import checked_seed
from crawler.service.callers.single_pages import loader_for
from crawler.service.console.crawl_view import RunView
from crawler.service.scraping.polite_loader import FetchLimits
from crawler.store.snapshots import snapshot

# SVG is left out, since it may hold scripts.
TYPES_BY_EXTENSION = {f".{name}": f"image/{name}" for name in ("avif", "bmp", "gif", "jpeg", "png", "webp")}
TYPES_BY_EXTENSION[".jpg"] = "image/jpeg"
_TYPES = {*TYPES_BY_EXTENSION.values(), "image/jpg"}
_OPTIONS = WITHOUT_BROWSER | {"max_body_mb": 8}
_SECONDS = 10

# Its bytes and its media type.
Picture = tuple[bytes, str]


def saved_picture(run: RunView, file: str) -> Picture | None:
    with snapshot(run.store, run.id) as taken:
        media_type = TYPES_BY_EXTENSION.get(PurePosixPath(file).suffix)
        return (taken.file(file), media_type) if media_type and taken.has_file(file) else None


def fetched_picture(backend: Backend, caller: Caller, url: str) -> Picture | None:
    """It obeys robots.txt, the host's rate and the address guard. None if that gives no picture."""
    with suppress(CrawleryError):
        # A read-only key may see an item's pictures too. It cannot choose their URLs.
        loader = loader_for(
            backend, replace(caller, read_only=False), [url], None, _OPTIONS, FetchLimits(_SECONDS)
        )
        page = loader.fetch(checked_seed(backend, url))
        return (page.body, page.media_type) if page.status == 200 and page.media_type in _TYPES else None
    return None
