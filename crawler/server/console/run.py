"""A run's progress, and the actions on a crawl."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response

from crawler.errors import about_field
from crawler.server.api import crawls as api
from crawler.server.api.fields import Run
from crawler.server.calls import TheBackend, TheCaller
from crawler.server.console.calls import Offset, TheConsole, TheCrawl
from crawler.server.console.rendering import go_to, path_to, render
from crawler.service.callers import starting, steering
from crawler.service.console import run_report
from crawler.service.console.sample import is_sample
from crawler.wording import pluralize

router = APIRouter(prefix="/crawls/{name}")

_SPEEDS_SHOWN = 60


@router.get("")
def run_screen(request: Request, console: TheConsole, crawl: TheCrawl, run: Run = None) -> Response:
    shown = crawl.run(run, crawl.latest)
    schedule, outputs = run_report.jobs_of(console.backend, crawl.name, crawl.latest)
    has_ended = shown and shown.state != "running"
    return render(
        request,
        "run.html",
        crawl=crawl,
        run=shown,
        progress=shown and run_report.progress_of(console.backend, shown),
        report=run_report.report_of(console.background, shown) if shown and has_ended else None,
        can_retry=shown and run_report.can_retry(shown),
        failures=shown and run_report.failure_counts(shown),
        speeds=[],
        schedule=schedule,
        outputs=outputs,
    )


@router.get("/live")
def live_progress(
    request: Request,
    backend: TheBackend,
    crawl: TheCrawl,
    run: Run,
    ended: Offset,
    at: Offset,
    speed: Annotated[list[Annotated[float, Query(ge=0, le=1e9)]], Query(max_length=_SPEEDS_SHOWN)] = [],  # noqa: B006
) -> Response:
    """The page keeps the earlier speeds, and how many requests had `ended` `at` its last look."""
    shown = crawl.run(run, None)
    if not (shown and shown.status and shown.state == "running"):
        return Response(headers={"HX-Refresh": "true"})
    status = shown.status
    now = max(0, status.done + status.failed + status.skipped - ended) * 1000 / max(status.now - at, 1)
    speeds = [*speed, round(now, 1)][-_SPEEDS_SHOWN:]
    progress = run_report.progress_of(backend, shown)
    return render(request, "run_live.html", crawl=crawl, run=shown, progress=progress, speeds=speeds)


@router.post("/start")
def start_run(request: Request, console: TheConsole, caller: TheCaller, crawl: TheCrawl) -> Response:
    if is_sample(crawl.definition):
        console.sample.start(caller)
    else:
        starting.start(console.backend, caller, crawl.name, None)
    return go_to(request, path_to("crawls", crawl.name))


@router.post("/stop")
def stop_run(request: Request, backend: TheBackend, caller: TheCaller, name: str) -> Response:
    steering.stop(backend, caller, name)
    return go_to(request, path_to("crawls", name), "Stopped. The rest of its pages wait until you resume it.")


@router.post("/resume")
def resume_run(request: Request, backend: TheBackend, caller: TheCaller, name: str) -> Response:
    steering.resume(backend, caller, name)
    return go_to(request, path_to("crawls", name), "Resumed.")


@router.post("/tune")
def tune_run(
    request: Request, backend: TheBackend, caller: TheCaller, name: str, body: Annotated[api.Tuning, Form()]
) -> Response:
    with about_field("drop_matching" if body.drop_matching else ""):
        skipped = api.tune(backend, caller, name, body).skipped_requests
    if body.drop_matching:
        message = f"Dropped {pluralize(skipped, 'queued request')}."
    elif body.pause is not None:
        message = f"{body.host} is {'paused' if body.pause else 'no longer paused'}."
    else:
        message = "Changed for this run."
    return go_to(request, path_to("crawls", name), message)


@router.post("/retry")
def retry_failures(
    request: Request,
    backend: TheBackend,
    caller: TheCaller,
    name: str,
    reason: Annotated[str | None, Query(max_length=100)] = None,
) -> Response:
    queued = steering.retry(backend, caller, name, reason=reason, host=None).queued_requests
    return go_to(request, path_to("crawls", name), f"Queued {pluralize(queued, 'request')} again.")


@router.get("/delete")
def ask_before_deleting(request: Request, crawl: TheCrawl) -> Response:
    return render(request, "delete.html", crawl=crawl)


@router.post("/delete")
def delete_crawl(request: Request, backend: TheBackend, caller: TheCaller, name: str) -> Response:
    steering.delete(backend, caller, name)
    return go_to(request, "/", f"Deleted {name}.")
