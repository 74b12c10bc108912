"""Lists of runs, with the figures that are kept in their rows."""

import json
from collections import defaultdict
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import ColumnElement, Row, func, select

from crawler.model.health import Health
from crawler.model.record import Ending
from crawler.store.store import Store
from crawler.store.tables import IS_VISIBLE, runs
from crawler.store.text import storable


@dataclass(frozen=True)
class ChangeTotals:
    """How a published run differs from the one before it."""

    # None if the two cannot be compared.
    from_run: int | None
    added: int = 0
    changed: int = 0
    removed: int = 0


@dataclass(frozen=True)
class ListedRun:
    id: str
    number: int
    started_at: float
    is_published: bool = False
    has_archive: bool = False
    ending: Ending | None = None
    # None until it has been judged.
    items: int | None = None
    change_totals: ChangeTotals | None = None


_COLUMNS = (
    *(runs.c.crawl, runs.c.id, runs.c.number, runs.c.started_at, runs.c.publication, runs.c.ending),
    *(runs.c.item_count, runs.c.change_totals, runs.c.setup.is_not(None).label("has_archive")),
)


def of_crawl(store: Store, crawl: str) -> list[ListedRun]:
    """The oldest comes first."""
    return list(map(_listed, _rows(store, IS_VISIBLE & (runs.c.crawl == storable(crawl)))))


def recent(store: Store, count: int) -> dict[str, list[ListedRun]]:
    """By crawl, its last runs and its published one, the oldest first."""
    age = func.row_number().over(partition_by=runs.c.crawl, order_by=runs.c.number.desc())
    ranked = select(runs.c.run, age.label("age")).where(IS_VISIBLE).subquery()
    found = defaultdict(list)
    for row in _rows(store, runs.c.run.in_(select(ranked.c.run).where(ranked.c.age <= count))):
        found[row.crawl].append(_listed(row))
    for crawl, listed in found.items():
        if len(listed) == count and not any(run.is_published for run in listed):
            listed[:0] = [run for run in of_crawl(store, crawl) if run.is_published][-1:]
    return found


def _rows(store: Store, condition: ColumnElement[bool]) -> list[Row[Any]]:
    return [*store.database.rows(select(*_COLUMNS).where(condition).order_by(runs.c.number, runs.c.run))]


def _listed(row: Row[Any]) -> ListedRun:
    _, id, number, started_at, publication, ending, items, totals, has_archive = list(row)
    return ListedRun(
        *(id, number, started_at, bool(publication), has_archive),
        ending=Ending(**json.loads(ending)) if ending else None,
        items=items,
        change_totals=ChangeTotals(**json.loads(totals)) if totals else None,
    )


def stored_healths(store: Store, crawl: str, up_to: int, count: int) -> list[Health]:
    """The last verdicts up to the run with this number, the oldest first. None is checked or made anew."""
    is_wanted = (runs.c.crawl == storable(crawl)) & (runs.c.number <= up_to) & runs.c.health.is_not(None)
    query = select(runs.c.health).where(is_wanted, IS_VISIBLE).order_by(runs.c.number.desc()).limit(count)
    return [Health.from_json(row.health) for row in reversed(store.database.rows(query))]


def keep_change_totals(store: Store, run: ListedRun, totals: ChangeTotals) -> None:
    """Nothing is kept if the run has got another ending since it was listed."""
    ending = json.dumps(asdict(run.ending)) if run.ending else None
    update = runs.update().where(runs.c.id == run.id, runs.c.ending.is_not_distinct_from(ending))
    store.database.execute(update.values(change_totals=json.dumps(asdict(totals))))


def forget_change_totals(store: Store, crawl: str) -> None:
    has_totals = (runs.c.crawl == storable(crawl)) & runs.c.change_totals.is_not(None)
    store.database.execute(runs.update().where(has_totals).values(change_totals=None))
