"""A result store in PostgreSQL.

`_TimeoutConnection` is the only code that relies on psycopg's internals: `Connection.wait` and
`_WaitTimeout`. The test of a frozen server in tests/store/test_database.py fails if they change.
"""

import re
from collections.abc import Sequence
from operator import itemgetter
from typing import Any, TypeVar, cast
from urllib.parse import unquote

import psycopg
from psycopg.abc import PQGen
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import Connection, Insert, Table, create_engine, event, func, select
from sqlalchemy.dialects.postgresql import insert

from crawler.model.record import StoreError
from crawler.store import tables
from crawler.store.database import Database

tables.FAILED_PAGES_INDEX.dialect_options["postgresql"]["where"] = tables.IS_FAILED

LOCK_TIMEOUT_SECONDS = 4.0
# How long to wait for the server's reply. A read waits longer, because it may sort a whole run.
REPLY_TIMEOUT_SECONDS = 6.0
READ_TIMEOUT_SECONDS = 900.0
# The server ends a transaction that is idle for this long, so that a frozen worker loses its locks.
IDLE_TIMEOUT_SECONDS = 20.0
# A write's timeouts are extended by the time that it takes to send at this speed.
MIN_BYTES_PER_SECOND = 500_000

# The URL may override these.
_DEFAULT_SETTINGS = {
    "application_name": "crawlery",
    "connect_timeout": "4",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "keepalives_count": "3",
}
# Keyed by SQLSTATE: lock_not_available, disk_full and insufficient_privilege.
_ADVICE = {
    "55P03": "another session holds a lock on its tables; see pg_stat_activity",
    "53100": "free some space on the server's disk",
    "42501": "grant this user the right, or give another user in --store",
}

T = TypeVar("T")


class _TimeoutConnection(psycopg.Connection[Any]):
    """Gives up on a server that is frozen or unreachable. libpq itself would wait for ever."""

    reply_timeout = REPLY_TIMEOUT_SECONDS

    def wait(self, gen: PQGen[T], interval: float = 0.1, timeout: float | None = None) -> T:
        try:
            return super().wait(gen, interval, self.reply_timeout if timeout is None else timeout)
        except psycopg.errors._WaitTimeout:
            if timeout is not None:
                raise
            self.pgconn.finish()
            raise psycopg.OperationalError(f"no answer in {self.reply_timeout:.0f} s") from None


class Postgres(Database):
    def __init__(self, address: str) -> None:
        """`address` is what follows the URL's "://"."""
        self.url = f"postgresql://{address}"
        public, self._secrets = _split_secrets(address)
        self.display_url = f"postgresql://{public}"
        self.engine = create_engine(
            "postgresql+psycopg://",
            creator=self._connect,
            max_overflow=-1,
            pool_pre_ping=True,
            hide_parameters=True,
        )
        event.listen(self.engine, "checkin", _reset_reply_timeout)

    def _connect(self) -> _TimeoutConnection:
        # libpq quotes a URL that it cannot read, so the secrets go to it separately.
        settings: dict[str, Any] = _DEFAULT_SETTINGS | conninfo_to_dict(self.display_url) | self._secrets
        # Behind PgBouncer, each transaction may get another connection, which lacks our prepared statements.
        return _TimeoutConnection.connect(**{**settings, "client_encoding": "utf8"}, prepare_threshold=None)

    def prepare(self, create: bool) -> None:
        with self.engine.connect() as connection:
            encoding = connection.scalar(select(func.current_setting("server_encoding")))
        if encoding not in ("UTF8", "SQL_ASCII"):
            raise StoreError(
                f"the database {self.display_url} is encoded in {encoding}, "
                "which cannot hold every page's text; "
                "use one made with: createdb --encoding=UTF8 --template=template0"
            )

    def now(self) -> float:
        return float(self.rows(select(func.extract("epoch", func.clock_timestamp())))[0][0])

    def _begin_reading(self, connection: Connection) -> None:
        connection.exec_driver_sql(
            "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY; "
            # An export is idle for as long as its reader is, and holds no lock that a writer needs.
            "SET LOCAL idle_in_transaction_session_timeout = 0; "
            f"SET LOCAL lock_timeout = {LOCK_TIMEOUT_SECONDS * 1000:.0f}"
        )
        _driver(connection).reply_timeout = READ_TIMEOUT_SECONDS

    def _begin_writing(self, connection: Connection, size: int) -> None:
        send_seconds = size / MIN_BYTES_PER_SECOND
        idle_seconds = IDLE_TIMEOUT_SECONDS + send_seconds
        connection.exec_driver_sql(
            # A writer that waited for a lock must see what the lock's holder wrote, whatever the default is.
            "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; "
            # A plan made while a table is small is cached, and would go on scanning it once it is large.
            "SET LOCAL enable_seqscan = off; SET LOCAL jit = off; "
            f"SET LOCAL lock_timeout = {LOCK_TIMEOUT_SECONDS * 1000:.0f}; "
            f"SET LOCAL idle_in_transaction_session_timeout = {idle_seconds * 1000:.0f}"
        )
        _driver(connection).reply_timeout = REPLY_TIMEOUT_SECONDS + send_seconds

    def insert_or_ignore(self, table: Table) -> Insert:
        return insert(table).on_conflict_do_nothing()

    def insert_many(self, connection: Connection, table: Table, rows: Sequence[dict[str, Any]]) -> None:
        # Without prepared statements, the server would plan an INSERT for each row.
        with (
            _driver(connection).cursor().copy(f"COPY {table.name} ({', '.join(rows[0])}) FROM STDIN") as copy
        ):
            for values in map(itemgetter(*rows[0]), rows):
                copy.write_row(values)

    def _explain(self, error: BaseException) -> str:
        # Only the first line is used, because later ones can quote a row, and so a secret.
        reason = " ".join(str(error).strip().partition("\n")[0].split())
        state = getattr(error, "sqlstate", None)
        advice = _ADVICE.get(state) if state else "check --store, and that the server is running"
        return f"{reason}; {advice}" if advice else reason


def _driver(connection: Connection) -> _TimeoutConnection:
    return cast(_TimeoutConnection, connection.connection.driver_connection)


def _reset_reply_timeout(driver: _TimeoutConnection | None, _: object) -> None:
    if driver is not None:
        driver.reply_timeout = REPLY_TIMEOUT_SECONDS


def _split_secrets(address: str) -> tuple[str, dict[str, str]]:
    """Return the address without its passwords, and the passwords as connection settings.

    urllib.parse would misread a password in which "@", "/" or "?" was left unescaped, and so reveal it.
    """
    secrets = {}
    # If a well-formed [USER@]HOST[:PORT][/DATABASE] is followed by a query, any later "@" is in the query.
    if match := re.fullmatch(
        r"((?:[^@]*@)?(?:(?:\[[^]]*\]|[^:@?,]*)(?::\d+)?,?)(?:/[^@?]*)?)\?(\w+=.*)", address
    ):
        location, query = match.groups()
    else:
        user, at, rest = address.rpartition("@")
        location, _, query = rest.partition("?")
        location = user + at + location
    user, at, location = location.rpartition("@")
    user, colon, password = user.partition(":")
    if colon:
        secrets["password"] = unquote(password)
    kept = []
    for setting in filter(None, query.split("&")):
        name, _, value = setting.partition("=")
        if re.search("password|secret", unquote(name), re.IGNORECASE):
            secrets[unquote(name).lower()] = unquote(value)
        else:
            kept.append(setting)
    return user + at + location + ("?" + "&".join(kept) if kept else ""), secrets
