"""Short ways to drive the HTTP downloader in tests."""

import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import pytest

from crawler.errors import PageError
from crawler.http.downloader import HttpDownloader
from crawler.model.download import HttpRequest, Response
from crawler.options import Options
from tests.support.server import Route, Server, ca_pem


def downloader_with(**options: Any) -> closing[HttpDownloader]:
    return closing(HttpDownloader(Options(**options), ca_pem()))


def get(downloader: HttpDownloader, url: str, **fields: Any) -> Response:
    return downloader.fetch(HttpRequest(url, **{"allow_private": True, **fields}))


def failure(downloader: HttpDownloader, url: str, **fields: Any) -> PageError:
    with pytest.raises(PageError) as caught:
        get(downloader, url, **fields)
    return caught.value


def answer_to(route: Route, options: dict[str, Any] | None = None, **fields: Any) -> Response | PageError:
    """Serve this one route, fetch it, and return the response or the error."""
    with Server({"/": route}) as server, downloader_with(**options or {}) as downloader:
        try:
            return get(downloader, server.url(), **fields)
        except PageError as error:
            return error


@contextmanager
def refusing_port() -> Iterator[int]:
    """Reserve a port at which nothing listens."""
    with socket.socket() as sock:
        sock.bind(("127.0.0.1", 0))
        yield sock.getsockname()[1]
