"""Defining, starting and steering crawls."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import APIRouter
from pydantic import Field

from crawler.server.api.fields import CrawlOptions, IdempotencyKey, RunNumber, StrictBody
from crawler.server.calls import TheBackend, TheCaller
from crawler.service.callers import starting, steering
from crawler.service.callers.defining import CrawlRequest, ShownDefinition, shown_definition
from crawler.service.callers.given_spiders import offered_spiders
from crawler.service.callers.starting import Idempotency, Started
from crawler.service.definition import Checks
from crawler.service.queries import jobs
from crawler.service.queries.job_figures import ScheduleStatus

router = APIRouter(tags=["Crawls"])

Texts = Annotated[list[str], Field(default_factory=list, max_length=20)]


class CrawlChecks(StrictBody):
    min_items: int | None = Field(default=None, ge=0, le=10**12)
    max_failed: int | None = Field(default=None, ge=0, le=10**12)
    strict: bool | None = None


class CrawlDefinition(StrictBody):
    urls: list[str] = Field(default_factory=list)
    spec: str | None = Field(default=None, description="The text of a TOML spec.")
    spider: str | None = Field(default=None, description="One of /api/spiders.")
    arguments: dict[str, str] = Field(
        default_factory=dict, max_length=100, description="For the spider's start."
    )
    options: CrawlOptions
    checks: CrawlChecks = CrawlChecks()
    ignore: list[str] = Field(
        default_factory=list, max_length=200, description="Fields whose changes do not count."
    )
    outputs: Texts
    notify: Texts
    notify_on: Literal["broken", "changed"] = "broken"
    webhook_secret: str | None = None

    def as_request(self) -> CrawlRequest:
        given = self.model_dump(exclude={"name", "checks", "notify_on"})
        return CrawlRequest(
            **given, checks=Checks(**dict(self.checks)), tells_changes=self.notify_on == "changed"
        )


class NewCrawl(CrawlDefinition):
    name: str | None = Field(default=None, description="By default, a new one is made up.")


@router.post("/crawls", status_code=201)
def define_and_start(
    backend: TheBackend, caller: TheCaller, body: NewCrawl, idempotency_key: IdempotencyKey = None
) -> Started:
    """Define a crawl, or define it anew, and start its next run."""
    idempotency = Idempotency(idempotency_key, body.model_dump_json()) if idempotency_key else None
    return starting.define_and_start(backend, caller, body.name, body.as_request(), idempotency)


@router.put("/crawls/{name}/definition")
def define(backend: TheBackend, caller: TheCaller, name: str, body: CrawlDefinition) -> ShownDefinition:
    """Define a crawl without starting it. This replaces all of an earlier definition, even its secrets."""
    starting.define(backend, caller, name, body.as_request())
    return shown_definition(backend, name)


@router.get("/crawls/{name}/definition")
def definition(backend: TheBackend, name: str) -> ShownDefinition:
    return shown_definition(backend, name)


@router.post("/crawls/{name}/runs", status_code=201)
def start(
    backend: TheBackend, caller: TheCaller, name: str, idempotency_key: IdempotencyKey = None
) -> Started:
    """Start the next run of a crawl's definition."""
    return starting.start(
        backend, caller, name, Idempotency(idempotency_key, name) if idempotency_key else None
    )


@router.post("/crawls/{name}/stop")
def stop(backend: TheBackend, caller: TheCaller, name: str) -> dict[str, Any]:
    """Pages in flight finish, and the rest wait for `resume`. Returns the status."""
    return steering.stop(backend, caller, name).to_dict()


@router.post("/crawls/{name}/resume")
def resume(backend: TheBackend, caller: TheCaller, name: str) -> dict[str, Any]:
    """Returns the status."""
    return steering.resume(backend, caller, name).to_dict()


class Tuning(StrictBody):
    rate: float | None = None
    host_concurrency: int | None = None
    max_pages: int | None = None
    host: str | None = Field(default=None, max_length=300, description="Change only this host.")
    pause: bool | None = None
    drop: bool | None = None
    drop_matching: str | None = Field(
        default=None, max_length=1000, description="Skip the queued URLs that match."
    )


@dataclass(frozen=True)
class Tuned:
    skipped_requests: int


@router.post("/crawls/{name}/tune")
def tune(backend: TheBackend, caller: TheCaller, name: str, body: Tuning) -> Tuned:
    """Change the run that is going on."""
    limits = {"rate", "host_concurrency", "max_pages"}
    given = body.model_dump(include=limits)
    return Tuned(steering.tune(backend, caller, name, given, **body.model_dump(exclude=limits)))


class FailuresToRetry(StrictBody):
    reason: str | None = Field(default=None, max_length=100)
    host: str | None = Field(default=None, max_length=300)


@dataclass(frozen=True)
class Retried:
    queued_requests: int


@router.post("/crawls/{name}/retry")
def retry(backend: TheBackend, caller: TheCaller, name: str, body: FailuresToRetry | None = None) -> Retried:
    """Queue the failed requests again."""
    return Retried(steering.retry(backend, caller, name, **dict(body or FailuresToRetry())).queued_requests)


class RunToAccept(StrictBody):
    run: RunNumber = None


@dataclass(frozen=True)
class Accepted:
    run: int
    # A trial is not published, even once its warnings are accepted.
    published: bool
    withdrawn_runs: list[int]


@router.post("/crawls/{name}/accept")
def accept(backend: TheBackend, caller: TheCaller, name: str, body: RunToAccept | None = None) -> Accepted:
    """Publish a run that was held back, by default the latest."""
    accepted = steering.accept(backend, caller, name, run=body.run if body else None)
    return Accepted(accepted.health.run, not accepted.health.is_trial, accepted.withdrawn)


class Mending(StrictBody):
    apply: bool = Field(
        default=False, description="Edit the spec, reparse, and publish the new run if it is healthy."
    )
    run: RunNumber = None
    from_run: RunNumber = None


@router.post("/crawls/{name}/mend")
def mend(backend: TheBackend, caller: TheCaller, name: str, body: Mending | None = None) -> steering.Repairs:
    """Find new selectors for those that have broken, in the archived pages."""
    return steering.mend(backend, caller, name, **dict(body or Mending()))


class Schedule(StrictBody):
    cron: str = Field(max_length=200, examples=["0 3 * * *"])
    timezone: str | None = Field(default=None, max_length=100)
    keep: int | None = Field(default=None, ge=0, le=10**6, description="Prune all but this many runs.")


@router.put("/crawls/{name}/schedule")
def schedule(backend: TheBackend, caller: TheCaller, name: str, body: Schedule) -> ScheduleStatus:
    return steering.schedule(backend, caller, name, **dict(body))


@router.delete("/crawls/{name}/schedule", status_code=204)
def unschedule(backend: TheBackend, caller: TheCaller, name: str) -> None:
    steering.unschedule(backend, caller, name)


@router.get("/schedules")
def schedules(backend: TheBackend) -> list[ScheduleStatus]:
    return jobs.schedules(backend.cluster)


@router.delete("/crawls/{name}", status_code=204)
def delete(backend: TheBackend, caller: TheCaller, name: str) -> None:
    """Remove a crawl, its schedule and the results of all its runs."""
    steering.delete(backend, caller, name)


@router.get("/spiders")
def spiders(backend: TheBackend) -> list[str]:
    """The spiders in the server's --spiders folders."""
    return sorted(offered_spiders(backend))
