"""The list of crawls."""

from fastapi import APIRouter, Request, Response

from crawler.server.calls import TheCaller
from crawler.server.console.calls import Offset, Text, TheConsole
from crawler.server.console.rendering import go_to, path_to, render
from crawler.service.console import sample
from crawler.service.console.crawl_list import RECENT_RUNS, list_crawls

router = APIRouter()

_CRAWLS_ON_A_PAGE = 50


@router.get("/")
def crawls(
    request: Request, console: TheConsole, caller: TheCaller, q: Text = "", before: Offset = 0
) -> Response:
    lines = list_crawls(console.backend, q.strip())
    shown = lines[before : before + _CRAWLS_ON_A_PAGE]
    uncounted = {line.name: line.published for line in shown if line.published and line.lacks_change_totals}
    console.change_counter.count_soon(uncounted)
    return render(
        request,
        "crawls.html",
        lines=shown,
        total=len(lines),
        troubled=sum(bool(line.trouble) for line in lines),
        q=q,
        before=before,
        is_changing=bool(uncounted) or any(line.state == "running" for line in shown),
        offers_sample=console.sample.is_offered_to(caller),
        recent_runs=RECENT_RUNS,
    )


@router.post("/sample")
def crawl_sample_site(request: Request, console: TheConsole, caller: TheCaller) -> Response:
    console.sample.start(caller)
    return go_to(
        request, path_to("crawls", sample.NAME), "This crawl reads a small shop that the server has built in."
    )
