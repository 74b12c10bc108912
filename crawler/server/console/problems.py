"""What went wrong in a run, what it left out, and what became of any one URL."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from crawler.errors import CrawleryError
from crawler.server.api.fields import Run
from crawler.server.api.results import file_response
from crawler.server.calls import TheBackend
from crawler.server.console.calls import Offset, RunInPath, Text, TheConsole, TheCrawl
from crawler.server.console.rendering import render
from crawler.service.console import run_report
from crawler.service.paging.downloads import open_failures
from crawler.service.queries.why import Explanation, why

router = APIRouter()


@router.get("/crawls/{name}/runs/{number}/failures.csv")
def download_failures(backend: TheBackend, name: str, number: RunInPath) -> Response:
    return file_response(*open_failures(backend.cluster, name, number))


@router.get("/crawls/{name}/problems")
def problem_list(
    request: Request,
    console: TheConsole,
    crawl: TheCrawl,
    run: Run = None,
    reason: Text = "",
    after: Offset = 0,
    url: Annotated[str, Query(max_length=8000)] = "",
) -> Response:
    if not (shown := crawl.run(run, crawl.latest)):
        return render(request, "no_run.html", crawl=crawl, run=None, tab="problems")
    explanations, mistake = list[Explanation](), None
    try:
        explanations = why(console.backend.cluster, crawl.name, url) if url.strip() else []
    except CrawleryError as error:
        mistake = str(error)
    report = run_report.report_of(console.background, shown)
    failures, next_after = run_report.failures(shown, reason, after)
    return render(
        request,
        "problems.html",
        crawl=crawl,
        run=shown,
        report=report,
        counts=run_report.failure_counts(shown) or (report.overview.failure_reasons if report else {}),
        reason=reason,
        failures=failures,
        links_to=report.overview.links_to if report else run_report.first_link_to,
        after=after,
        next_after=next_after,
        can_retry=run_report.can_retry(shown),
        url=url,
        explanations=explanations,
        mistake=mistake,
    )
