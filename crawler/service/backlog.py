"""The runs that a delivery has yet to deal with."""

from collections.abc import Sequence

from crawler.export import s3
from crawler.model.delivery import Delivery, Destination, Kind
from crawler.model.record import StoredRun
from crawler.store.jobs import deliveries
from crawler.store.store import Store


def mark_of(run: StoredRun) -> str:
    """What a cursor calls the run. This changes when it gets another ending, or is published or withdrawn."""
    ending = f"{run.ending.verdict} {run.ending.commits}" if run.ending else "unfinished"
    return f"{run.id} {ending} {run.publication}"


def runs_ahead_of(delivery: Delivery, runs: Sequence[StoredRun]) -> list[StoredRun]:
    cursor = delivery.cursor
    return [run for run in runs if run.number >= cursor.run and mark_of(run) != cursor.ended]


def is_for_each_run(destination: Destination) -> bool:
    """Any other output needs only the published run."""
    return destination.kind == Kind.WEBHOOK or (
        destination.kind == Kind.S3 and s3.names_each_run(destination.shown)
    )


def needed_runs(store: Store, crawl: str, runs: Sequence[StoredRun]) -> dict[str, str]:
    """By the id of each run that must not be pruned yet, an output that waits for it."""
    needed: dict[str, str] = {}
    for delivery in deliveries.of_crawl(store, crawl):
        ahead = runs_ahead_of(delivery, runs)
        # Notices are not worth a full disk, so they keep runs only while they can be sent.
        if delivery.destination.kind == Kind.NOTICES and ahead and not delivery.failure:
            # A notice compares a run with the one that was published before it.
            ahead += [run for run in runs if run.publication and run.number < ahead[0].number][-1:]
        elif not is_for_each_run(delivery.destination):
            continue
        needed |= {run.id: delivery.destination.shown for run in ahead}
    return needed
