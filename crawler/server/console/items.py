"""The table of a run's items, one item, and what can be downloaded."""

from importlib.util import find_spec
from typing import Annotated, Any, get_args

from fastapi import APIRouter, Path, Query, Request, Response

from crawler.errors import NotFound
from crawler.server.api import results as api
from crawler.server.api.fields import Cursor, Run
from crawler.server.calls import TheBackend, TheCaller, TheKeys, fetching
from crawler.server.console.calls import RunInPath, Text, TheConsole, TheCrawl
from crawler.server.console.columns import columns_of
from crawler.server.console.rendering import STATIC_FILES, render
from crawler.service.console import item_table, pictures
from crawler.service.console.archived_pages import archived_page, as_plain_html
from crawler.service.console.crawl_view import CrawlView, RunView
from crawler.service.console.item_history import Position, item_details
from crawler.service.console.item_table import Selection, Test

router = APIRouter()

PageId = Annotated[int, Path(ge=-(2**63), lt=2**63)]
_KEPT_FOR_A_DAY = {"Cache-Control": "private, max-age=86400"}
_FRAME_POLICY = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'self'; sandbox"


@router.get("/crawls/{name}/items")
def item_list(
    request: Request,
    console: TheConsole,
    crawl: TheCrawl,
    run: Run = None,
    q: Text = "",
    type: Text = "",
    field: Text = "",
    test: Test = "contains",
    value: Text = "",
    sort: Text = "",
    descending: bool = False,
    all_fields: bool = False,
    cursor: Cursor = None,
) -> Response:
    if not (shown := crawl.run(run, crawl.published or crawl.latest)):
        return render(request, "no_run.html", crawl=crawl, run=None, tab="items")
    selection = Selection(q, type, field, test, value)
    if sort:
        page = item_table.sorted_items(
            console.background, shown, selection, sort, descending=descending, cursor=cursor
        )
    else:
        page = item_table.first_items(shown, selection, cursor)
    rows, by_type = page.rows if page else [], shown.health.figures.items_by_type if shown.health else {}
    columns, hidden = columns_of((row.values for row in rows), shows_all=all_fields, wanted=[sort, field])
    names = [
        *(name for row in rows for name in row.values),
        *(name for one in by_type.values() for name in one.filled),
    ]
    return render(
        request,
        "items.html",
        crawl=crawl,
        run=shown,
        page=page,
        selection=selection,
        sort=sort,
        descending=descending,
        all_fields=all_fields,
        columns=columns,
        hidden_columns=hidden,
        fields=[*filter(None, dict.fromkeys([*names, field, sort]))][:500],
        types=[*by_type],
        tests=get_args(Test),
        downloads=_downloads(crawl, shown),
    )


def _downloads(crawl: CrawlView, run: RunView) -> dict[str, str]:
    """By format, its name for people."""
    options: dict[str, Any] = crawl.definition.options if crawl.definition else {}
    formats = {"xlsx": "Excel", "csv": "CSV", "json": "JSON", "jsonl": "JSON Lines", "sqlite": "SQLite"}
    if find_spec("pyarrow"):
        formats["parquet"] = "Parquet"
    if options.get("content") or options.get("extract") == "article":
        formats["content.zip"] = "A file for each page (ZIP)"
    if options.get("assets"):
        formats = {"mirror.zip": "The mirror (ZIP)"} | formats
    return formats | ({"warc.gz": "Web archive (WARC)"} if run.listed.has_archive else {})


def _run(crawl: CrawlView, number: int) -> RunView:
    run = crawl.run(number, None)
    assert run
    return run


@router.get("/crawls/{name}/runs/{number}/items/{id}")
def one_item(
    request: Request,
    crawl: TheCrawl,
    number: RunInPath,
    id: Annotated[int, Path(ge=0, lt=2**62)],
    kept: bool = False,
) -> Response:
    run = _run(crawl, number)
    return render(
        request, "item.html", crawl=crawl, run=run, details=item_details(crawl, run, Position(kept, id))
    )


@router.get("/crawls/{name}/runs/{number}/pages/{page}")
def page_in_sandbox(request: Request, crawl: TheCrawl, number: RunInPath, page: PageId) -> Response:
    response = render(
        request, "archived_page.html", html=as_plain_html(archived_page(_run(crawl, number), page))
    )
    response.headers["Content-Security-Policy"] = _FRAME_POLICY
    return response


@router.get("/crawls/{name}/runs/{number}/pages/{page}/original")
def original_page(crawl: TheCrawl, number: RunInPath, page: PageId) -> Response:
    found = archived_page(_run(crawl, number), page)
    return Response(
        found.body, headers=api.as_download(f"{crawl.name}-page.{'html' if found.is_html else 'bin'}")
    )


@router.get("/crawls/{name}/runs/{number}/download")
def download(backend: TheBackend, name: str, number: RunInPath, format: Text) -> Response:
    return api.export(backend, name, format, number)


@router.get("/crawls/{name}/runs/{number}/files/{file}")
def download_file(backend: TheBackend, name: str, number: RunInPath, file: str) -> Response:
    return api.saved_file(backend, name, file, number)


@router.get("/crawls/{name}/runs/{number}/pictures/{file}")
def saved_picture(crawl: TheCrawl, number: RunInPath, file: str) -> Response:
    return _picture(pictures.saved_picture(_run(crawl, number), file))


@router.get("/picture")
async def fetched_picture(
    backend: TheBackend,
    caller: TheCaller,
    keys: TheKeys,
    url: Annotated[str, Query(max_length=8000)],
    signature: Text,
) -> Response:
    # A page of another site can make a browser ask for this, and must not choose what the server fetches.
    if not keys.is_signed("picture", url, signature):
        raise NotFound("this is not the picture of any item")
    return _picture(await fetching(lambda: pictures.fetched_picture(backend, caller, url)))


def _picture(picture: pictures.Picture | None) -> Response:
    if not picture:
        return Response(STATIC_FILES["no-picture.svg"], media_type="image/svg+xml")
    return Response(picture[0], headers=_KEPT_FOR_A_DAY, media_type=picture[1])
