import socket
import traceback
from collections.abc import Iterator
from pathlib import Path

import pytest
from sqlalchemy import Connection

from crawler.frontier.identity import LATEST_IDENTITY
from crawler.model.record import StoreError
from crawler.store import postgres as postgres_module
from crawler.store import snapshots
from crawler.store import sqlite as sqlite_module
from crawler.store.store import Store, database_at
from crawler.store.writing import write_batch
from tests.support.postgres import Postgres
from tests.support.stores import items_of, page, sql


@pytest.fixture(autouse=True)
def short_waits_for_locks(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(sqlite_module, "LOCK_TIMEOUT_SECONDS", 0.1)
    monkeypatch.setattr(postgres_module, "LOCK_TIMEOUT_SECONDS", 0.1)


@pytest.fixture
def postgres_store(postgres: Postgres) -> Iterator[Store]:
    with Store.open(postgres.new_database(), create=True) as store:
        store.begin_run("shop", 1, "run")
        yield store


def test_a_locked_store_fails_writes_but_can_be_opened_and_read(store: Store) -> None:
    with store.database.writing() as other:
        other.exec_driver_sql("UPDATE crawlery_runs SET number = 1")
        with pytest.raises(StoreError, match=r"cannot write to the result store .*lock"):
            store.write("run", [page(1, "{}")])
        with Store.open(store.url, create=True) as reader:
            assert items_of(reader) == []
    store.write("run", [page(1, "{}")])
    assert items_of(store) == ["{}"]


def test_a_full_disk_is_named_and_loses_nothing(tmp_path: Path) -> None:
    batch = [page(1, "{}", files={"big.png": bytes(1_000_000)})]
    with Store.open(str(tmp_path / "results.db"), create=True) as store:
        store.begin_run("shop", 1, "run")
        sql(store, "PRAGMA max_page_count = 50")
        with pytest.raises(StoreError, match="disk is full; free some space"):
            store.write("run", batch)
        sql(store, "PRAGMA max_page_count = 5000")
        store.write("run", batch)
        assert items_of(store) == ["{}"]


@pytest.mark.parametrize("name", ["notes.txt", "notes.txt/results.db", "."])
def test_a_path_that_cannot_be_a_store_is_refused(tmp_path: Path, name: str) -> None:
    (tmp_path / "notes.txt").write_text("not a database " * 20)
    with pytest.raises(StoreError, match=r"cannot (open|create) the result store"):
        Store.open(str(tmp_path / name), create=True)
    assert (tmp_path / "notes.txt").read_text() == "not a database " * 20


def test_a_read_fails_if_its_server_stops(postgres_store: Store, postgres: Postgres) -> None:
    postgres_store.write("run", [page(n, "{}") for n in range(300)])
    with pytest.raises(StoreError, match="cannot read"), snapshots.snapshot(postgres_store, "run") as run:
        items = run.items()
        next(items)
        postgres.restart()
        list(items)


def test_a_write_fails_while_the_server_is_down_and_works_afterwards(
    postgres_store: Store, postgres: Postgres
) -> None:
    postgres.stop()
    try:
        with pytest.raises(StoreError, match="server is running") as caught:
            postgres_store.write("run", [page(1, "{}")])
    finally:
        postgres.start()
    assert postgres.password not in "".join(traceback.format_exception(caught.value))
    postgres_store.write("run", [page(1, "{}")])
    assert items_of(postgres_store) == ["{}"]


def test_a_restart_between_two_calls_goes_unnoticed(postgres_store: Store, postgres: Postgres) -> None:
    postgres_store.write("run", [page(1, "{}")])
    postgres.restart()
    assert items_of(postgres_store) == ["{}"]


def test_a_server_that_freezes_during_a_write_is_given_up_on(
    postgres_store: Store, postgres: Postgres, monkeypatch: pytest.MonkeyPatch
) -> None:
    with monkeypatch.context() as patch:
        patch.setattr(postgres_module, "REPLY_TIMEOUT_SECONDS", 0.3)
        try:
            with (
                pytest.raises(StoreError, match="no answer"),
                postgres_store.database.writing() as connection,
            ):
                postgres.freeze()
                connection.exec_driver_sql("SELECT 1")
        finally:
            postgres.thaw()
    assert postgres_store.write("run", [page(1)])


def test_a_frozen_writer_loses_its_lock(postgres_store: Store, monkeypatch: pytest.MonkeyPatch) -> None:
    with pytest.raises(StoreError), monkeypatch.context() as patch:
        patch.setattr(postgres_module, "IDLE_TIMEOUT_SECONDS", 0.5)
        with postgres_store.database.writing() as frozen:
            frozen.exec_driver_sql("UPDATE crawlery_runs SET number = 5")
            patch.undo()
            monkeypatch.setattr(postgres_module, "LOCK_TIMEOUT_SECONDS", 4)
            postgres_store.write("run", [page(1, "{}")])
    assert (items_of(postgres_store), postgres_store.runs()[0].number) == (["{}"], 1)


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("u:hunter2@{}/d", "u@{}/d"),
        ("u:a@hunter2/b?c#%zz@{}/d?sslmode=disable", "u@{}/d?sslmode=disable"),
        ("u:hunter2?a=b@{}/d", "u@{}/d"),
        ("{}/d?user=me@corp&password=hunter2", "{}/d?user=me@corp"),
        ("u:hunter2@{}/d?nonsense=1", "u@{}/d?nonsense=1"),
    ],
)
def test_a_password_is_never_shown(address: str, shown: str) -> None:
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{not_listening.getsockname()[1]}"
        url = "postgres://" + address.format(place)
        assert database_at(url).display_url == "postgresql://" + shown.format(place)
        with pytest.raises(StoreError) as caught:
            Store.open(url, create=True)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_a_password_may_hold_any_character(postgres_store: Store, postgres: Postgres) -> None:
    sql(postgres_store, "CREATE ROLE odd LOGIN SUPERUSER PASSWORD 'a@b/c?d'")
    for written in ("a@b/c?d", "a%40b%2Fc%3Fd"):
        url = postgres_store.url.replace(f"crawlery:{postgres.password}", f"odd:{written}")
        with Store.open(url, create=False) as store:
            assert store.id == postgres_store.id


def test_a_write_does_not_read_the_whole_run_when_statistics_are_stale(postgres_store: Store) -> None:
    def rows_read(connection: Connection) -> int:
        query = "SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class WHERE relname ~ '^crawlery_'"
        return int(connection.exec_driver_sql(query).scalar_one())

    postgres_store.write("run", [page(n, "{}") for n in range(1000)])
    sql(postgres_store, "ANALYZE")
    postgres_store.begin_run("shop", 2, "new")
    postgres_store.write("new", [page(n, "{}") for n in range(1000)])
    with postgres_store.database.writing() as connection:
        before = rows_read(connection)
        batch = [page(n, sequence=2000 + n) for n in range(20)]
        write_batch(postgres_store.database, connection, 2, batch, LATEST_IDENTITY)
        assert 20 <= rows_read(connection) - before < 500


def test_sqlite_flushes_the_disks_own_cache_on_macos(tmp_path):
    with (
        Store.open(str(tmp_path / "results.db"), create=True) as store,
        store.database.reading() as connection,
    ):
        assert connection.exec_driver_sql("PRAGMA fullfsync").scalar() == 1
