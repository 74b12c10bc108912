"""Finding a crawl's results, whether or not Redis still knows the crawl."""

import logging
from dataclasses import replace

from crawler.engine.run_hooks import health_of
from crawler.errors import NotFound
from crawler.frontier.identity import identity_rules
from crawler.frontier.redis.runs import Run
from crawler.model.record import StoredRun, StoreError
from crawler.options import Options, validate_options
from crawler.runtime.cluster import Cluster
from crawler.runtime.machine_checks import full_disk
from crawler.service.finishing import find_loss
from crawler.service.run_changes import note_config
from crawler.service.watching import finish_if_due
from crawler.store.open_run import OpenRun
from crawler.store.run_setup import RunSetup, setup_of
from crawler.store.store import Store
from crawler.wording import pluralize

log = logging.getLogger(__name__)


def find_stored(cluster: Cluster, name: str, number: int | None = None) -> OpenRun:
    """Open a run, by default the latest, with all of its results so far."""
    try:
        current = cluster.find(name)
    except NotFound as unknown:
        try:
            store = cluster.configured_store(create=False)
        except StoreError:
            if cluster.settings.store:
                raise
            raise unknown from None
        if not store.runs(name):
            raise
    else:
        store = store_to_read(cluster, current)
        # The command that last changed the run may have been unable to reach the store.
        note_config(cluster, current)
        if number in (None, current.number):
            status = cluster.status(current, hosts=0)
            if loss := find_loss(current, store, status):
                log.warning("%s", loss)
            return replace(OpenRun.of(current, store, status), loss=loss)
    runs = store.runs(name)
    return open_stored(store, runs[-1] if number is None else run_numbered(runs, name, number))


def find_published(cluster: Cluster, name: str, number: int | None = None) -> OpenRun:
    """Open a run, by default the published one. A crawl that has none gives its latest."""
    latest = find_stored(cluster, name, number)
    if number is not None:
        return latest
    if not (published := published_run(latest)):
        log.warning('no run of "%s" is published yet, so this is its latest, run %d', name, latest.number)
        return latest
    if published.number < latest.number:
        log.warning(
            "this is run %d, the published one; the latest, run %d, %s",
            *(published.number, latest.number, _why_not_published(latest)),
        )
    return published


def published_run(latest: OpenRun) -> OpenRun | None:
    for run in reversed(latest.store.runs(latest.name)):
        if run.publication:
            opened = latest if run.id == latest.id else open_stored(latest.store, run, latest.content)
            # A run that a migration has published may get its first verdict here.
            health = health_of(opened)
            if run.publication == "forced" or not health or health.is_healthy:
                return opened
    return None


def _why_not_published(run: OpenRun) -> str:
    if run.loss:
        return "has lost results"
    if not (health := health_of(run)):
        return "has not finished"
    return "is a trial" if health.is_trial else "is being finished" if health.is_healthy else "is held back"


def open_stored(store: Store, run: StoredRun, likely_content: str | None = None) -> OpenRun:
    """Open a run without asking Redis about it."""
    name = run.crawl
    if not (setup := setup_of(store, run.id)):
        return OpenRun(store, name, run.id, run.number, run.content or likely_content)
    options = Options(**validate_options(setup.given_options, "the run's stored options"))
    return OpenRun(
        store, name, run.id, run.number, options.content, None, identity_rules(setup.identity, options)
    )


def store_to_read(cluster: Cluster, run: Run) -> Store:
    """The run's store, with all its results so far. If some cannot be stored yet, a warning says so."""
    status = cluster.status(run, hosts=0)
    if problem := full_disk(cluster.settings) or (status.write_refusal and "Redis accepts no writes"):
        if status.outbox:
            log.warning(
                "%s, so this may lack the results of %s", problem, pluralize(status.outbox, "request")
            )
        return cluster.store_of(run)
    store = cluster.flush(run)
    finish_if_due(cluster, run)
    return store


def run_numbered(runs: list[StoredRun], name: str, number: int) -> StoredRun:
    if matching := [run for run in runs if run.number == number]:
        return matching[-1]
    kept = ", ".join(str(run.number) for run in runs)
    raise NotFound(f'the crawl "{name}" has no run {number}; its runs are {kept}')


def archive_setup(stored: OpenRun) -> RunSetup:
    if setup := setup_of(stored.store, stored.id):
        return setup
    others = [str(run.number) for run in stored.store.runs(stored.name) if setup_of(stored.store, run.id)]
    way_out = f"give --run {others[-1]}, which has one" if others else "crawl it again with --archive"
    raise NotFound(f'run {stored.number} of "{stored.name}" has no archive; {way_out}')
