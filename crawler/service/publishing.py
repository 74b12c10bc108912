"""Publishing a finished run or holding it back. The published run is the crawl's current data."""

from collections.abc import Sequence

from crawler.frontier.redis.status import Status
from crawler.model.health import Health
from crawler.model.record import Ending, Publication, StoredRun
from crawler.service.definition import Checks
from crawler.store import publishing
from crawler.store.open_run import OpenRun
from crawler.store.store import Store


def publish_or_hold_back(run: OpenRun, health: Health | None, checks: Checks, *, is_healthy: bool) -> None:
    """A trial is never held back for its size, but neither does it take the place of the full run."""
    if (health and health.is_trial) or (checks.holds_back and not is_healthy):
        publishing.withdraw(run.store, run.id)
    else:
        publish(run, health, "healthy" if is_healthy else "forced")


def publish(run: OpenRun, health: Health | None, publication: Publication) -> None:
    previous = published_before(run.store.runs(run.name), run.number, health)
    # A trial is published only if the user asks for that, and then it is meant to have fewer items.
    keeps_unreached = not (health and health.trial_of)
    publishing.publish(
        run.store, run.id, publication, previous.id if previous else None, keeps_unreached=keeps_unreached
    )


def withdraw_for_loss(store: Store, run_id: str, loss: str) -> None:
    publishing.withdraw(store, run_id)
    publishing.note_ending(store, run_id, Ending("lost", 0, loss, "the run has lost results"))


def why_it_replaces_nothing(status: Status, health: Health | None, *, is_held_back: bool) -> str | None:
    if not (status.succeeded or status.items):
        return "no page succeeded"
    if is_held_back:
        return "the run is held back"
    is_partial = health and (health.is_trial or health.coverage.may_end_early)
    if is_partial and not status.items and Checks.from_json(status.fields.checks).holds_back:
        return "the run has ended before its first item"
    return None


def published_before(runs: Sequence[StoredRun], number: int, health: Health | None) -> StoredRun | None:
    """The run that has the last good state of this one's items.

    That is the published run which it was judged against, or else the last that was published as healthy.
    """
    baseline = health.baseline.run if health and health.baseline else None
    return max(
        (run for run in runs if run.publication and run.number < number),
        key=lambda run: (run.publication == "healthy", run.number == baseline, run.number),
        default=None,
    )


def published_number(runs: Sequence[StoredRun]) -> int | None:
    return max((run.number for run in runs if run.publication), default=None)
