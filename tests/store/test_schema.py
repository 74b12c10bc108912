import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import inspect

from crawler.errors import UsageError
from crawler.model.record import StoreError
from crawler.store import schema, tables
from crawler.store.store import Store, database_at
from tests.support.postgres import Postgres
from tests.support.stores import items_of, page, sql

NEXT_FORMAT = """
from alembic import op
revision, down_revision = "4", "3"
def upgrade():
    op.execute("ALTER TABLE crawlery_runs ADD COLUMN note text")
    op.execute("{then}")
"""


def test_the_migrations_build_the_declared_tables(store_url: str) -> None:
    database = database_at(store_url)
    database.prepare(create=True)
    with database.writing() as connection:
        schema.migrate(connection)
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []
        # Alembic does not compare primary keys.
        for table in tables.metadata.tables.values():
            key = inspect(connection).get_pk_constraint(table.name)["constrained_columns"]
            assert key == table.primary_key.columns.keys()
    database.engine.dispose()
    with Store.open(store_url, create=False) as store:
        assert sql(store, "SELECT version_num FROM crawlery_format") == [(str(tables.FORMAT),)]


def test_an_older_store_is_migrated_whole_or_not_at_all(
    store: Store, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    store.write("run", [page(1, "{}")])
    folder = shutil.copytree(schema.MIGRATIONS, tmp_path / "100% migrations")
    monkeypatch.setattr(schema, "MIGRATIONS", folder)
    monkeypatch.setattr(tables, "FORMAT", 4)

    (folder / "versions/format_4.py").write_text(NEXT_FORMAT.format(then="NOT SQL"))
    with pytest.raises(StoreError):
        Store.open(store.url, create=False)
    (folder / "versions/format_4.py").write_text(NEXT_FORMAT.format(then="SELECT 12345"))
    with Store.open(store.url, create=False) as migrated:
        assert (migrated.id, items_of(migrated)) == (store.id, ["{}"])
        assert sql(migrated, "SELECT note, version_num FROM crawlery_runs, crawlery_format") == [(None, "4")]


def test_a_newer_format_is_refused_by_name(store: Store) -> None:
    sql(store, "UPDATE crawlery_format SET version_num = '12'")
    with pytest.raises(StoreError, match=r"has format 12.*upgrade Crawlery"):
        Store.open(store.url, create=True)


def test_processes_that_create_a_store_at_once_get_the_same_one(store_url: str) -> None:
    program = """if True:
        import os, sys
        from crawler.store.store import Store
        gate, opener = os.pipe()
        for _ in range(6):
            if os.fork() == 0:
                os.close(opener)
                os.read(gate, 1)
                with Store.open(sys.argv[1], create=True) as store:
                    os.write(1, store.id.encode() + b" ")
                break
    """
    done = subprocess.run([sys.executable, "-c", program, store_url], capture_output=True, text=True)
    assert done.stderr == ""
    with Store.open(store_url, create=False) as store:
        assert done.stdout.split() == [store.id] * 6


def test_without_create_nothing_is_made(store_url: str, tmp_path: Path) -> None:
    for _ in range(2):
        with pytest.raises(StoreError, match="there is no result store"):
            Store.open(store_url, create=False)
    assert list(tmp_path.iterdir()) == []


def test_a_sqlite_store_is_private_and_may_have_any_name(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.chdir(tmp_path)
    name = "new/a b?c=%41#é:@.db"
    with Store.open(name, create=True) as store:
        assert sql(store, "PRAGMA journal_mode") == [("wal",)]
        modes = {path.name: path.stat().st_mode & 0o777 for path in Path("new").iterdir()}
        assert modes == {os.path.basename(name) + end: 0o600 for end in ("", "-wal", "-shm")}
    monkeypatch.chdir("new")
    for spelling in (store.url, f"sqlite:///{tmp_path / name}"):
        with Store.open(spelling, create=False) as again:
            assert (again.id, again.url) == (store.id, store.url)


def test_two_schemas_of_one_database_are_two_stores(postgres: Postgres) -> None:
    store_url = postgres.new_database()
    with Store.open(store_url, create=True) as first:
        sql(first, "CREATE SCHEMA mine")
    with Store.open(store_url + "?options=-csearch_path%3Dmine", create=True) as second:
        assert second.id != first.id


def test_a_database_that_cannot_hold_all_text_is_refused(postgres: Postgres) -> None:
    with pytest.raises(StoreError, match="encoded in LATIN1"):
        Store.open(postgres.new_database("LATIN1"), create=True)


@pytest.mark.parametrize("given", ["mysql://u:hunter2@h/d", "postgres:/u:hunter2@h", "password=hunter2", ""])
def test_other_kinds_of_address_are_refused(given: str) -> None:
    with pytest.raises(UsageError, match="give the path of a SQLite file") as caught:
        Store.open(given, create=False)
    assert "hunter2" not in str(caught.value)


def test_the_hash_of_a_url_is_the_one_that_existing_stores_hold(store: Store) -> None:
    store.write("run", [page(1, url="https://shop.test/"), page(2, url="https://shop.test/a?b=1")])
    assert sql(store, "SELECT url_hash FROM crawlery_pages ORDER BY id") == [
        (1692584888942210423,),
        (-6465611250903529779,),
    ]
