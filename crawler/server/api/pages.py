"""Trying a spec on one page, and learning one from examples."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from fastapi import APIRouter
from pydantic import Field

from crawler.server.api.fields import CrawlOptions, StrictBody
from crawler.server.calls import TheBackend, TheCaller, fetching
from crawler.service.callers import single_pages

router = APIRouter(tags=["Single pages"])


class PageToParse(StrictBody):
    url: str
    spec: str | None = Field(
        default=None, description="The text of a TOML spec. By default, the built-in spider."
    )
    parser: str = Field(default="parse", description="The spec's page type. By default, its first.")
    arguments: dict[str, Any] = Field(
        default_factory=dict, description="What an earlier page would have passed."
    )
    options: CrawlOptions


@dataclass(frozen=True)
class FoundRequest:
    url: str
    parser: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class Parsed:
    items: list[dict[str, Any]]
    requests: list[FoundRequest]


@router.post("/parse")
async def parse(backend: TheBackend, caller: TheCaller, body: PageToParse) -> Parsed:
    """The items and the requests that one page gives."""
    parsed = await fetching(partial(single_pages.parse, backend, caller, **dict(body)))
    links = [FoundRequest(url, "parse", {}) for url in parsed.urls]
    return Parsed(
        parsed.items, links + [FoundRequest(one.url, one.parser, one.arguments) for one in parsed.requests]
    )


class Examples(StrictBody):
    urls: list[str]
    fields: dict[str, str | list[str]] = Field(
        default_factory=dict,
        description="By name, values as the page shows them. Without any, its repeated records.",
    )
    options: CrawlOptions


@dataclass(frozen=True)
class Learned:
    spec: str
    # What it gives on the page with the values, and by URL on the others that it was checked on.
    items: list[dict[str, Any]]
    checked: dict[str, list[dict[str, Any]]]


@router.post("/learn")
async def learn(backend: TheBackend, caller: TheCaller, body: Examples) -> Learned:
    """Write a spec from example values."""
    examples = {name: [given] if isinstance(given, str) else given for name, given in body.fields.items()}
    learned = await fetching(partial(single_pages.learn, backend, caller, body.urls, examples, body.options))
    return Learned(learned.text, learned.items, learned.checked)
