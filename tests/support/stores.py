"""Short ways to put pages into a store and see what it holds."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from crawler.export import export_run
from crawler.features.archive.recording import blank_capture
from crawler.model.capture import pack_body
from crawler.model.queued_request import QueuedRequest
from crawler.model.record import Commit, Record
from crawler.store.publishing import publish
from crawler.store.snapshots import snapshot
from crawler.store.store import Store


def page(id: int, *items: str, sequence: int | None = None, **fields: Any) -> Commit:
    """The commit of one page. Further arguments go to the commit or to its record."""
    extras = {name: fields.pop(name) for name in ("files", "refusals") if name in fields}
    record = Record(id, **{"url": f"https://shop.test/{id}", "outcome": "done", **fields})
    return Commit(id if sequence is None else sequence, record, list(items), referrer=record.url, **extras)


def captured(id: int, body: bytes, sequence: int | None = None, **fields: Any) -> Commit:
    """A page with an archived response. All such pages are for the same URL."""
    digest, packed = pack_body(body)
    blank = blank_capture(QueuedRequest("https://shop.test/"))
    capture = replace(blank, id=id, digest=digest, packed=packed, **{"status": 200, **fields})
    return replace(page(id, sequence=sequence), capture=capture)


def items_of(store: Store, run_id: str = "run") -> list[str]:
    with snapshot(store, run_id) as run:
        return list(run.items())


def export_folder(folder: Path | str, *commits: Commit, form: str | None = None) -> int:
    """Export a complete run from a store of its own, so that only the folder knows of earlier runs."""
    with TemporaryDirectory() as state, Store.open(f"{state}/results.db", create=True) as store:
        store.begin_run("site", 1, "run")
        store.write("run", commits)
        store.mark_complete("run", True)
        publish(store, "run", "healthy", None, keeps_unreached=False)
        with snapshot(store, "run") as run:
            return export_run(f"{folder}/", run, form, print, may_remove=True)[0].count


def sql(store: Store, statement: str) -> list[tuple[Any, ...]]:
    with store.database.writing() as connection:
        result = connection.exec_driver_sql(statement)
        return [tuple(row) for row in result] if result.returns_rows else []
