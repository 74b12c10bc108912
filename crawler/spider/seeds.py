"""Seeds: the URLs that a crawl starts from, typed or listed in a file."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass

from crawler.errors import CrawleryError, UsageError
from crawler.web.urls import credentials, parse_url


@dataclass(frozen=True, slots=True)
class Seed:
    url: str
    bare: bool = False
    credentials: str | None = None


def typed_seed(text: str) -> Seed:
    bare = "://" not in text
    text = "https://" + text if bare else text
    return Seed(parse_url(text), bare, credentials(text))


def read_seeds(source: str, problems: list[str]) -> Iterator[Seed]:
    try:
        with open(sys.stdin.fileno() if source == "-" else source) as lines:
            for number, line in enumerate(lines, 1):
                try:
                    yield typed_seed(line.strip())
                except UsageError as error:
                    problems.append(f"{source} line {number}: {error}")
    except OSError as error:
        raise CrawleryError(f"{source}: {error.strerror}") from None
