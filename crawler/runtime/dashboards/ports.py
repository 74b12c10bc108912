"""The error for a port that Flower or the metrics server cannot listen on."""

from collections.abc import Iterator
from contextlib import contextmanager

from crawler.errors import CrawleryError


@contextmanager
def explaining_listen_errors(address: str, port: int) -> Iterator[None]:
    try:
        yield
    except (OSError, OverflowError, UnicodeError) as error:
        raise CrawleryError(
            f"cannot listen on {address} port {port}: {error}; give another --port or --address"
        ) from None
