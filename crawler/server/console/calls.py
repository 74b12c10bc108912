"""What the console's routes take."""

from typing import Annotated, Any

from fastapi import Depends, Path, Query, Request
from starlette.datastructures import ImmutableMultiDict

from crawler.server.calls import TheBackend, TheCaller
from crawler.service.console.console import Console
from crawler.service.console.crawl_view import CrawlView, view_crawl

_MAX_FIELDS = 2000

Fields = ImmutableMultiDict[str, str]


async def _console(request: Request) -> Any:
    return request.app.state.console


async def _fields(request: Request) -> Fields:
    async with request.form(max_files=0, max_fields=_MAX_FIELDS) as form:
        return Fields([(name, str(value)) for name, value in form.multi_items()])


def _crawl(backend: TheBackend, caller: TheCaller, name: str) -> CrawlView:
    return view_crawl(backend, caller, name)


TheConsole = Annotated[Console, Depends(_console)]
TheFields = Annotated[Fields, Depends(_fields)]
TheCrawl = Annotated[CrawlView, Depends(_crawl)]
Text = Annotated[str, Query(max_length=1000)]
RunInPath = Annotated[int, Path(ge=1)]
Offset = Annotated[int, Query(ge=0, le=2**62)]
