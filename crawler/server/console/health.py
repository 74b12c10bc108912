"""Whether a crawl's runs are healthy, and the two ways out for one that is held back."""

from fastapi import APIRouter, Request, Response

from crawler.server.api.fields import Run
from crawler.server.calls import TheBackend, TheCaller
from crawler.server.console.calls import TheConsole, TheCrawl
from crawler.server.console.rendering import go_to, path_to, render
from crawler.server.console.wording import plain
from crawler.service.callers import steering
from crawler.service.console.health import field_histories, proposal_for

router = APIRouter(prefix="/crawls/{name}")


@router.get("/health")
def health_screen(request: Request, console: TheConsole, crawl: TheCrawl, run: Run = None) -> Response:
    last_judged = next((one for one in reversed(crawl.runs) if one.verdict), crawl.latest)
    if not (shown := crawl.run(run, last_judged)):
        return render(request, "no_run.html", crawl=crawl, run=None, tab="health")
    healths, fields = field_histories(shown)
    is_superseded = bool(crawl.published and crawl.published.number > shown.number)
    is_broken = bool(shown.health and not shown.health.is_healthy and not is_superseded)
    return render(
        request,
        "health.html",
        crawl=crawl,
        run=shown,
        healths=healths,
        fields=fields,
        is_broken=is_broken,
        is_superseded=is_superseded,
        proposal=proposal_for(console.background, crawl, shown) if is_broken else None,
    )


@router.post("/mend")
def apply_repair(
    request: Request, backend: TheBackend, caller: TheCaller, name: str, run: Run = None
) -> Response:
    repairs = steering.mend(backend, caller, name, apply=True, run=run, from_run=None)
    if repairs.held_back_because:
        has_new_links = any(one.finds_links and one.new for one in repairs.selectors)
        advice = "Run the crawl again, to fetch the pages behind the repaired links."
        message = f"The repair is applied. {advice if has_new_links else plain(repairs.held_back_because)}"
    else:
        message = (
            f"Repaired. The saved pages were read again as run {repairs.run}."
            if repairs.run
            else "Nothing needed a repair."
        )
    return go_to(request, path_to("crawls", name, "health"), message)


@router.post("/accept")
def accept_run(
    request: Request, backend: TheBackend, caller: TheCaller, name: str, run: Run = None
) -> Response:
    health = steering.accept(backend, caller, name, run=run).health
    outcome = "accepted, but is a trial and so not published" if health.is_trial else "accepted and published"
    return go_to(
        request, path_to("crawls", name, "health", run=health.run), f"Run {health.run} is {outcome}."
    )
