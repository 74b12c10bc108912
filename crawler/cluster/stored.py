"""Finding a crawl's results, whether or not Redis still knows the crawl."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from crawler.archive.storage import RunSetup, setup_of
from crawler.cluster.cluster import Cluster, UnknownCrawl
from crawler.cluster.settings import Settings
from crawler.errors import CrawleryError
from crawler.frontier.identity import LATEST_IDENTITY, IdentityRules, identity_rules
from crawler.frontier.redis.status import Status, read_status
from crawler.model.record import StoredRun, StoreError
from crawler.options import Options, validate_options
from crawler.store.store import Store


@dataclass(frozen=True)
class OpenRun:
    """A stored run, together with the open store that holds it."""

    store: Store
    id: str
    number: int
    # The crawl's --content, where that is known.
    content: str | None = None
    # Only the latest run has one, and only while Redis knows the crawl.
    status: Status | None = None
    # Its --ignore-param and --sort-params are included where they are known.
    identity: IdentityRules = LATEST_IDENTITY


@contextmanager
def stored_run(settings: Settings, name: str, number: int | None = None) -> Iterator[OpenRun]:
    """Open a run, by default the latest, after draining the crawl's outbox into the store."""
    with Cluster(settings, create=bool(settings.store)) as cluster:
        yield find_stored(cluster, name, number)


def find_stored(cluster: Cluster, name: str, number: int | None = None) -> OpenRun:
    try:
        current = cluster.find(name)
    except UnknownCrawl as unknown:
        try:
            store = cluster.configured_store(create=False)
        except StoreError:
            if cluster.settings.store:
                raise
            raise unknown from None
        if not store.runs(name):
            raise
    else:
        store = cluster.store_to_read(current)
        # The command that last changed the run may have been unable to reach the store.
        cluster.save_archive_setup(current)
        if number in (None, current.number):
            status = read_status(cluster.redis, current.id, hosts=0)
            return OpenRun(
                store,
                current.id,
                current.number,
                current.config.options.content,
                status,
                current.config.identity_rules,
            )
    runs = store.runs(name)
    run = runs[-1] if number is None else run_numbered(runs, name, number)
    setup = setup_of(store, run.id)
    if not setup:
        return OpenRun(store, run.id, run.number)
    identity = identity_rules(
        setup.identity, Options(**validate_options(setup.flags, "the run's stored options"))
    )
    return OpenRun(store, run.id, run.number, setup.flags.get("content"), identity=identity)


def run_numbered(runs: list[StoredRun], name: str, number: int) -> StoredRun:
    if matching := [run for run in runs if run.number == number]:
        return matching[-1]
    kept = ", ".join(str(run.number) for run in runs)
    raise CrawleryError(f'the crawl "{name}" has no run {number}; its runs are {kept}')


def two_runs(stored: OpenRun, name: str, older: int | None) -> tuple[StoredRun, StoredRun]:
    """The run numbered `older`, by default the one before `stored`, and then `stored` itself."""
    runs = stored.store.runs(name)
    new = run_numbered(runs, name, stored.number)
    if older is not None:
        return run_numbered(runs, name, older), new
    if before := [run for run in runs if run.number < new.number]:
        return before[-1], new
    raise CrawleryError(f'"{name}" has no run before run {new.number} to compare with; crawl it again first')


def archive_setup(stored: OpenRun, name: str) -> RunSetup:
    if setup := setup_of(stored.store, stored.id):
        return setup
    others = [str(run.number) for run in stored.store.runs(name) if setup_of(stored.store, run.id)]
    way_out = f"give --run {others[-1]}, which has one" if others else "crawl it again with --archive"
    raise CrawleryError(f'run {stored.number} of "{name}" has no archive; {way_out}')
