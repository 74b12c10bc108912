"""A store that an earlier release left is brought up to date whole, whatever happens meanwhile."""

import signal
import subprocess
import sys

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from crawler.store import tables
from crawler.store.queries import records_of
from crawler.store.store import Store, database_at
from tests.compatibility.stored import FORMATS, postgres_archive, sqlite_archive
from tests.support.postgres import Postgres
from tests.support.stores import page, sql

pytestmark = pytest.mark.parametrize("format_name", FORMATS)

OF_RUN_2 = "run = (SELECT run FROM crawlery_runs WHERE number = 2)"
KILLED_BEFORE_COMMIT = """
import os, sys
from crawler.store import schema, store
schema._make_views = lambda connection: os.kill(os.getpid(), 9)
store.Store.open(sys.argv[1], create=False)
"""
OPENED_BY_FOUR = """
import os, sys
import alembic.command
from crawler.store.store import Store
gate, opener = os.pipe()
for _ in range(4):
    if os.fork() == 0:
        os.close(opener)
        os.read(gate, 1)
        with Store.open(sys.argv[1], create=False) as store:
            os.write(1, b"%d " % len(store.runs()))
        break
"""


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def old_store(request, format_name, tmp_path):
    if request.param == "sqlite":
        return str(sqlite_archive(format_name, tmp_path))
    return postgres_archive(format_name, request.getfixturevalue("postgres"))


def assert_whole_and_current(url):
    with Store.open(url, create=False) as store:
        with store.database.reading() as connection:
            assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []
        assert sql(store, "SELECT count(*) FROM crawlery_items") == [(22,)]
        assert sql(store, "SELECT count(type) FROM crawlery_latest_items") == [(11,)]


def test_a_migration_that_is_killed_changes_nothing_and_is_done_again(old_store, format_name):
    killed = subprocess.run([sys.executable, "-c", KILLED_BEFORE_COMMIT, old_store])

    assert killed.returncode == -signal.SIGKILL
    database = database_at(old_store)
    assert database.rows(tables.format_version.select()) == [(format_name.removeprefix("format_"),)]
    database.engine.dispose()
    assert_whole_and_current(old_store)


def test_several_processes_may_open_an_old_store_at_once(old_store):
    done = subprocess.run([sys.executable, "-c", OPENED_BY_FOUR, old_store], capture_output=True, text=True)

    assert (done.stderr, done.stdout.split()) == ("", ["2"] * 4)
    assert_whole_and_current(old_store)


def latest_and_published(store):
    return sql(
        store, "SELECT l.number, p.number, p.published FROM crawlery_latest_runs l, crawlery_published_runs p"
    )


def change(url, *statements):
    database = database_at(url)
    with database.writing() as connection:
        for statement in statements:
            connection.exec_driver_sql(statement)
    database.engine.dispose()


def test_the_last_healthy_run_is_published(old_store):
    with Store.open(old_store, create=False) as store:
        assert latest_and_published(store) == [(2, 2, True)]


def test_a_run_that_was_never_judged_and_has_lost_its_items_is_not_published(old_store, format_name):
    forget = ["UPDATE crawlery_runs SET health = NULL"] if format_name != "format_1" else []
    change(old_store, f"DELETE FROM crawlery_items WHERE {OF_RUN_2}", *forget)
    with Store.open(old_store, create=False) as store:
        assert latest_and_published(store) == [(2, 1, True)]


def test_a_run_whose_fields_are_empty_is_withdrawn_once_it_is_judged(old_store, format_name, cluster_shell):
    forget = ["UPDATE crawlery_runs SET health = NULL"] if format_name != "format_1" else []
    change(old_store, f"UPDATE crawlery_items SET data = '{{}}' WHERE {OF_RUN_2}", *forget)
    cluster_shell.environment["CRAWLERY_STORE_URL"] = old_store
    assert all(cluster_shell.items("shop"))
    with Store.open(old_store, create=False) as store:
        assert latest_and_published(store) == [(2, 1, True)]


def test_a_migrated_store_keeps_the_session_and_the_proxy_of_a_record(old_store):
    commit = page(1, "{}", session="basket", proxy="http://proxy.test:8080")
    with Store.open(old_store, create=False) as store:
        store.begin_run("new", 1, "run")
        store.write("run", [commit])

        assert records_of(store, "run", commit.record.url) == [commit.record]
        assert sql(store, "SELECT session, proxy FROM crawlery_latest_pages WHERE crawl = 'new'") == [
            ("basket", "http://proxy.test:8080")
        ]
