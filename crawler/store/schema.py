"""Makes a store's tables, or brings them up to date."""

import secrets
from pathlib import Path

from sqlalchemy import Connection, inspect, select

from crawler.model.record import StoreError
from crawler.store import tables
from crawler.store.database import Database, advisory_lock
from crawler.store.views import views
from crawler.version import VERSION

MIGRATIONS = Path(__file__).with_name("migrations")
# A migration may rewrite every row, so it gets the timeouts of a write of this many bytes.
_MIGRATION_BYTES = 10**11


def ensure_current(database: Database, create: bool) -> str:
    """Create or migrate the tables as needed, and return the store's id."""
    with database.translating_errors("open"):
        database.prepare(create)
    with database.reading() as connection:
        version = _format_version(connection, database.display_url)
        if version == tables.FORMAT:
            return _store_id(connection)
    if version is None and not create:
        raise StoreError(f"there is no result store in {database.display_url}; check --store and --state")
    with database.writing(0 if version is None else _MIGRATION_BYTES) as connection:
        advisory_lock(connection, "schema")
        # Another process may have done the work while this one waited.
        version = _format_version(connection, database.display_url)
        if version is None:
            _create(connection)
        elif version < tables.FORMAT:
            migrate(connection)
        return _store_id(connection)


def stored_format(database: Database) -> int | None:
    """The format of the store in this database, if it holds one. This changes nothing."""
    with database.translating_errors("open"):
        database.prepare(create=False)
    with database.reading() as connection:
        return _format_version(connection, database.display_url)


def migrate(connection: Connection) -> None:
    # Imported here, since Alembic would add a tenth of a second to every start.
    from alembic.command import upgrade
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    upgrade(config, "head")
    _make_views(connection)


def _format_version(connection: Connection, display_url: str) -> int | None:
    if not inspect(connection).has_table(tables.format_version.name):
        return None
    version = str(connection.scalar(select(tables.format_version.c.version_num)))
    if not version.isdecimal() or int(version) > tables.FORMAT:
        raise StoreError(
            f"the result store {display_url} has format {version}, "
            f"and Crawlery {VERSION} knows formats up to {tables.FORMAT}; "
            "upgrade Crawlery, or give another --store"
        )
    return int(version)


def _store_id(connection: Connection) -> str:
    return str(connection.execute(select(tables.identity.c.id)).scalar_one())


def _create(connection: Connection) -> None:
    """Make the newest tables directly, so that a new store does not need Alembic."""
    tables.metadata.create_all(connection, checkfirst=False)
    connection.execute(tables.format_version.insert().values(version_num=str(tables.FORMAT)))
    connection.execute(tables.identity.insert().values(id=secrets.token_hex(16)))
    _make_views(connection)


def _make_views(connection: Connection) -> None:
    postgres = connection.dialect.name == "postgresql"
    for name, query in views(postgres).items():
        # PostgreSQL would refuse to drop a view on which a user has built another.
        if not postgres:
            connection.exec_driver_sql(f"DROP VIEW IF EXISTS {name}")
        connection.exec_driver_sql(f"CREATE {'OR REPLACE ' if postgres else ''}VIEW {name} AS {query}")
