"""Short ways to drive the HTTP client in tests."""

import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import pytest

from crawler.errors import PageError
from crawler.http.downloader import HttpDownloader
from crawler.model.messages import HttpRequest, Response
from crawler.options import Options
from tests.support.server import Route, Server, ca_pem


def client_with(**options: Any) -> closing[HttpDownloader]:
    return closing(HttpDownloader(Options(**options), ca_pem()))


def get(client: HttpDownloader, url: str, **fetch: Any) -> Response:
    return client.fetch(HttpRequest(url, **{"allow_private": True, **fetch}))


def failure(client: HttpDownloader, url: str, **fetch: Any) -> PageError:
    with pytest.raises(PageError) as caught:
        get(client, url, **fetch)
    return caught.value


def answer_to(route: Route, options: dict[str, Any] | None = None, **fetch: Any) -> Response | PageError:
    """What comes of fetching this one route."""
    with Server({"/": route}) as server, client_with(**options or {}) as client:
        try:
            return get(client, server.url(), **fetch)
        except PageError as error:
            return error


@contextmanager
def refusing_port() -> Iterator[int]:
    """A port of our own at which nothing listens."""
    with socket.socket() as sock:
        sock.bind(("127.0.0.1", 0))
        yield sock.getsockname()[1]
