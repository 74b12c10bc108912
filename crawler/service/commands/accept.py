"""Accepting a run that was held back, or a trial. This is a command of the feature `health`."""

from dataclasses import dataclass

from crawler.errors import Conflict
from crawler.features.health import history
from crawler.frontier.redis import runs
from crawler.model.health import Health
from crawler.model.record import Ending, Written
from crawler.runtime.cluster import Cluster
from crawler.service import outputs
from crawler.service.jobs.settling import settle
from crawler.service.publishing import publish
from crawler.service.stored import find_stored, open_stored
from crawler.store.publishing import note_ending, withdraw


@dataclass(frozen=True)
class Accepted:
    # A trial whose warnings were accepted is still a trial, and is not published.
    health: Health
    # Whether it was healthy and published already.
    was_published: bool
    written: list[Written]
    # The numbers of the later runs that are no longer published.
    withdrawn: list[int]


def accept(cluster: Cluster, name: str, *, run: int | None = None) -> Accepted:
    """Publish a run, by default the latest, and write its outputs. The next run is compared with it.

    A run that was published as healthy can be gone back to. The later ones then become trials.
    """
    stored = find_stored(cluster, name, run)
    all_runs = stored.store.runs(name)
    if stored.loss:
        raise Conflict(f"run {stored.number} has lost results, so it cannot be accepted; crawl again")
    later = [one for one in all_runs if one.publication and one.number > stored.number]
    was_published = any(one.id == stored.id and one.publication == "healthy" for one in all_runs)
    # The advice to accept a run may be followed days later, when the crawl has long recovered.
    if later and not was_published:
        raise Conflict(
            f"run {stored.number} is out of date, since the later run {later[-1].number} is published"
        )
    if not (health := history.accept(stored)):
        raise Conflict(
            f'run {stored.number} of "{name}" has not finished, so it cannot be accepted yet; '
            f"`{cluster.settings.command('status', name)}` shows how far it is, and --run names another"
        )
    # Each step is safe to repeat, so a command that is killed here can simply be given again.
    if not health.is_trial:
        if not was_published:
            publish(stored, health, "healthy")
        for one in later:
            history.make_trial(open_stored(stored.store, one), stored.number)
            note_ending(stored.store, one.id, Ending("trial", one.ending.commits if one.ending else 0))
            withdraw(stored.store, one.id)
    ending = next(one.ending for one in all_runs if one.id == stored.id) or Ending("healthy")
    note_ending(stored.store, stored.id, Ending(health.outcome, ending.commits))
    if stored.status and (current := runs.load(cluster.redis, stored.id)):
        runs.set_held_back(cluster.redis, current, False)
    written = outputs.write_saved(stored, is_published=not health.is_trial)
    settled = settle(cluster, stored.store, name, has_workers=bool(stored.status and stored.status.workers))
    settled.warn_of_failures()
    return Accepted(
        health, was_published and not later, written + settled.written, [one.number for one in later]
    )
