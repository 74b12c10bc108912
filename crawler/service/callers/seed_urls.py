"""The URLs that a caller gives."""

from crawler.errors import Forbidden, UsageError
from crawler.http.addresses import is_plainly_private
from crawler.model.request import Request
from crawler.model.urls import host_of
from crawler.service.callers.backend import Backend
from crawler.spiders.seeds.typed_urls import typed_seed

MAX_URLS = 10_000


def checked_seed(backend: Backend, typed: str) -> Request:
    longest = backend.options.max_url_length
    if len(typed) > longest or len((seed := typed_seed(typed)).url) > longest:
        raise UsageError(f"a URL may have up to {longest:,} characters")
    refuse_private(backend, seed.url)
    return seed


def refuse_private(backend: Backend, url: str) -> None:
    """This only tells the caller at once. The downloader checks the address of every connection."""
    if is_plainly_private(host := host_of(url)) and not backend.options.allow_private:
        raise Forbidden(
            f"{host} is not on the public internet; only the server's own --allow-private permits it"
        )
