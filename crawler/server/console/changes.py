"""The changes between two runs."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response

from crawler.errors import NotFound, UsageError
from crawler.server.api.fields import Run
from crawler.server.calls import TheBackend, TheCaller
from crawler.server.console.calls import Offset, Text, TheConsole, TheCrawl
from crawler.server.console.rendering import go_to, path_to, render
from crawler.service.console.comparison import compare
from crawler.service.console.editing import set_ignored

router = APIRouter(prefix="/crawls/{name}")


@router.get("/changes")
def change_list(
    request: Request,
    console: TheConsole,
    crawl: TheCrawl,
    run: Run = None,
    since: Run = None,
    key: Text = "",
    kind: Literal["", "added", "changed", "removed"] = "",
    field: Text = "",
    before: Offset = 0,
) -> Response:
    default = crawl.published if crawl.published and crawl.published is not crawl.runs[0] else crawl.latest
    if not (new := crawl.run(run, default)):
        return render(request, "no_run.html", crawl=crawl, run=None, tab="changes")
    old, comparison, why_not = crawl.run(since, None), None, None
    try:
        comparison = compare(console.background, crawl, old, new, key) if len(crawl.runs) > 1 else None
    except (NotFound, UsageError) as error:
        why_not = str(error)
    figures = new.health.figures.items_by_type.values() if new.health else ()
    return render(
        request,
        "changes.html",
        crawl=crawl,
        run=new,
        since=comparison.facts.from_run if comparison else since,
        comparison=comparison,
        why_not=why_not,
        changes=comparison.page(kind, field, before) if comparison else [],
        count=comparison.count(kind, field) if comparison else 0,
        key=key,
        kind=kind,
        field=field,
        before=before,
        fields=[*filter(None, dict.fromkeys([*(name for one in figures for name in one.filled), key]))],
    )


@router.post("/ignore")
def ignore_field(
    request: Request,
    backend: TheBackend,
    caller: TheCaller,
    name: str,
    field: Annotated[str, Form(max_length=1000)],
    is_ignored: bool,
    run: Run = None,
    since: Run = None,
) -> Response:
    set_ignored(backend, caller, name, field, is_ignored=is_ignored)
    message = f"A difference in “{field}” {'no longer counts' if is_ignored else 'counts again'} as a change."
    return go_to(request, path_to("crawls", name, "changes", run=run, since=since), message)
