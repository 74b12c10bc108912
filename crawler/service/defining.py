"""What `run` and `seed` do to a crawl's definition and its deliveries. docs/unattended.md has the rules."""

import logging
import os
import socket
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from crawler.errors import Unavailable, UsageError
from crawler.export.streams import is_stream
from crawler.frontier.redis import jobs
from crawler.frontier.redis.runs import Run
from crawler.model.delivery import Destination, Kind
from crawler.model.record import StoreError
from crawler.runtime.cluster import Cluster
from crawler.service import outputs
from crawler.service.definition import Checks, Definition
from crawler.service.destinations import destinations_of, is_url, refuse_local
from crawler.service.plan import make_plan
from crawler.service.saved_definition import (
    SavedDefinition,
    Seeding,
    find_saved,
    mark_as_standing,
    save_standing,
    standing_in,
)
from crawler.spiders.loading import is_spider
from crawler.spiders.spider import Spider

if TYPE_CHECKING:
    from crawler.store.store import Store

log = logging.getLogger(__name__)

# As an output of `seed`, this gives the crawl a new definition that has none.
NO_OUTPUTS = "none"
# Each command rewrites the definition, so it cannot grow without limit.
_MAX_SEEDINGS = 200


class Defining:
    """This loads the spider, and refuses whatever would fail later. Call `save` once the run is open."""

    def __init__(
        self, cluster: Cluster, definition: Definition, spider: Spider | None = None, *, is_run_command: bool
    ) -> None:
        self._cluster, self._read_at = cluster, time.time()
        self._is_run_command = is_run_command
        self._redefines = not is_run_command and bool(definition.outputs or definition.notify)
        if not is_run_command:
            definition = replace(definition, outputs=[one for one in definition.outputs if one != NO_OUTPUTS])
            if definition.mirror or any(map(is_stream, definition.outputs)):
                raise UsageError(
                    "seed returns before the crawl, so it writes no stream or mirror; use `crawlery export`"
                )
        self._given = definition
        self._earlier: SavedDefinition | None = None
        self._is_standing = False
        self.plan = make_plan(definition, spider, completed=self._completed)

        known = self._known_destinations()
        self._destinations = list(destinations_of(definition, cluster.settings, known))
        if not is_run_command:
            refuse_local(self._destinations)
        self._working = list(self._try_outputs(known))
        # `run` writes its files itself, and so they need no delivery.
        self.delivered = [
            one for one in self._destinations if not (is_run_command and one.kind in (Kind.FILE, Kind.MIRROR))
        ]
        self.files = [target for target in definition.outputs if not is_url(target)]

    def _completed(self, name: str) -> Definition:
        only_adds_seeds = self._only_adds_seeds(name)
        try:
            self._earlier, self._is_standing = find_saved(self._cluster, name, trusts_redis=only_adds_seeds)
        except StoreError as error:
            if not (self._redefines or only_adds_seeds):
                raise StoreError(
                    f'the definition of "{name}" cannot be read, since {error}; '
                    "if that store is gone, `seed` with -o gives the crawl a new one"
                ) from None
            self._is_standing = True
        if not (self._earlier and self._is_standing) or self._redefines:
            return self._given
        checks = Checks.from_json(self._given.checks.to_json(self._earlier.checks))
        return replace(self._given, options=self._earlier.options | self._given.options, checks=checks)

    def _only_adds_seeds(self, name: str) -> bool:
        """A machine that adds seeds to a run which is going on need not reach the store."""
        if self._is_run_command or not self._cluster.may_have_crawls:
            return False
        _, status = self._cluster.current(name, hosts=0) or (None, None)
        return bool(status and not status.has_ended)

    def _known_destinations(self) -> list[Destination]:
        return self._earlier.destinations if self._earlier else []

    def _try_outputs(self, known: Sequence[Destination]) -> Iterator[Destination]:
        """Yields those that work."""
        outputs.check_for_crawl(self._given, self.plan)
        for destination in self._destinations:
            try:
                outputs.check_destination(self.plan.name, destination)
            except Unavailable as error:
                # One that has worked before is only down, and gets everything later.
                if not any(
                    (one.target, one.secret) == (destination.target, destination.secret) for one in known
                ):
                    raise
                log.warning("%s", error)
            else:
                yield destination

    def save(self, run: Run) -> bool:
        """Return whether the crawl has any deliveries."""
        cluster, earlier, saved = self._cluster, self._earlier, self._saved(run)
        is_new_run = run.version == 1
        if self._is_standing and not (earlier or self._redefines or is_new_run):
            return False
        # The store may have been down when the definition was sought. A new run has it open anyway.
        had_deliveries = any(one.kind not in (Kind.FILE, Kind.MIRROR) for one in self._known_destinations())
        if not (self.delivered or self._is_standing or had_deliveries or is_new_run):
            jobs.set_definition(cluster.redis, run.name, saved.to_json())
            return False

        # These import SQLAlchemy, which is slow, and a machine that only adds seeds need not reach the store.
        from crawler.store.jobs import definitions, deliveries

        store, wanted = cluster.store_of(run), self.delivered
        if (standing := standing_in(store, run.name)) and not self._redefines:
            # Of two with the same URL, the later counts.
            wanted = [*standing.destinations, *wanted]
            mark_as_standing(cluster, run.name)
            self._tell_of_standing(standing, saved)
        elif self._redefines and (wanted or definitions.schedule_of(store, run.name)):
            save_standing(cluster, store, run.name, saved)
        else:
            definitions.delete(store, run.name)
            jobs.set_definition(cluster.redis, run.name, saved.to_json())
        for dropped in standing.destinations if standing else ():
            if all(one.target != dropped.target for one in wanted):
                log.warning(
                    "%s no longer sends anything to %s, which this command leaves out",
                    run.name,
                    dropped.shown,
                )
        set_deliveries(cluster, store, run.name, wanted, run.number)
        for destination in self._working:
            deliveries.end_pause(store, run.name, destination)
        return bool(wanted)

    def _tell_of_standing(self, standing: SavedDefinition, own: SavedDefinition) -> None:
        is_same = all(
            getattr(own, name) == getattr(standing, name)
            for name in ("spider_target", "seedings", "options", "checks")
        )
        advice = " What differs holds for this run only; `seed` with -o or --notify changes the definition."
        log.info(
            "%s keeps the flags, outputs and notices of its definition.%s",
            self.plan.name,
            "" if is_same else advice,
        )

    def _saved(self, run: Run) -> SavedDefinition:
        given, plan, earlier = self._given, self.plan, self._earlier
        spider_target = next(filter(is_spider, given.targets), None)
        urls = [target for target in given.targets if target != spider_target]
        seedings = [Seeding(urls, list(given.seed_files), dict(given.arguments))]
        obstacle, folder = None, os.getcwd()
        # The run has the seeds of every command that has added to it.
        if earlier and run.version > 1:
            obstacle = earlier.why_it_cannot_be_repeated
            seedings = earlier.seedings + [one for one in seedings if one not in earlier.seedings]
        if has_earlier_spider := plan.spider.source.kind != run.config.spider.kind:
            spider_target = (
                earlier.spider_target if earlier else run.config.spider_path or run.config.spider.name
            )
            folder = earlier.folder if earlier else folder
        if "-" in given.seed_files:
            obstacle = "its seeds came from standard input"
        elif not plan.spider.can_be_loaded_by_workers:
            obstacle = "its parser is a function of a program"
        elif len(seedings) > _MAX_SEEDINGS:
            obstacle, seedings = f"over {_MAX_SEEDINGS} commands have added its seeds", []
        options = (
            plan.given_options if self._redefines and not has_earlier_spider else run.config.given_options
        )
        return SavedDefinition(
            spider=run.config.spider,
            spider_target=spider_target,
            seedings=seedings,
            options=options,
            checks=plan.checks.to_json(),
            ignored_fields=list(given.ignore),
            destinations=self._destinations,
            host=socket.gethostname(),
            folder=folder,
            read_at=self._read_at,
            why_it_cannot_be_repeated=obstacle,
            replaced_specs=earlier.with_spider(run.config.spider, 0).replaced_specs if earlier else [],
        )


def set_deliveries(
    cluster: Cluster, store: "Store", name: str, destinations: Sequence[Destination], first_run: int
) -> None:
    from crawler.store.jobs import deliveries

    deliveries.set_destinations(store, name, destinations, first_run)
    announce_jobs(cluster, store)


def announce_jobs(cluster: Cluster, store: "Store") -> None:
    """Tell the workers whether they must look for jobs in this store."""
    from crawler.store.jobs import definitions

    jobs.set_store_url(cluster.redis, store.id, store.url if definitions.has_jobs(store) else None)
