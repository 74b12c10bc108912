"""A result store in PostgreSQL. Imported only when one is used, since psycopg is an extra."""

import re
from typing import Any, TypeVar, cast
from urllib.parse import unquote
from zlib import crc32

import psycopg
from psycopg.abc import PQGen
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import (
    ARRAY,
    BigInteger,
    ColumnElement,
    Connection,
    Insert,
    Table,
    create_engine,
    event,
    func,
    literal,
    select,
)
from sqlalchemy.dialects.postgresql import insert

from crawler.model.record import StoreError

LOCK_SECONDS = 4.0
# How long a server may stay silent. Reads get longer, since they may sort a whole run.
ANSWER_SECONDS = 6.0
READ_SECONDS = 900.0
# A frozen worker must not keep its run's lock from the others for ever.
FROZEN_SECONDS = 20.0
SLOWEST_BYTES_A_SECOND = 500_000

# The URL may override these.
_DEFAULTS = {
    "application_name": "crawlery",
    "connect_timeout": "4",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "keepalives_count": "3",
}
_WAYS_OUT = {
    "55P03": "another session holds a lock on its tables; see pg_stat_activity",
    "53100": "free some space on the server's disk",
    "42501": "grant this user the right, or give another user in --store",
}

T = TypeVar("T")


class _ImpatientConnection(psycopg.Connection[Any]):
    """Gives up on a server that is frozen or cut off. libpq itself would wait for ever."""

    patience = ANSWER_SECONDS

    def wait(self, gen: PQGen[T], interval: float = 0.1, timeout: float | None = None) -> T:
        try:
            return super().wait(gen, interval, self.patience if timeout is None else timeout)
        except psycopg.errors._WaitTimeout:
            if timeout is not None:
                raise
            self.pgconn.finish()
            raise psycopg.OperationalError(f"no answer in {self.patience:.0f} s") from None


class Postgres:
    def __init__(self, address: str) -> None:
        """`address` is what follows the URL's "://"."""
        self.url = f"postgresql://{address}"
        public, self._secrets = _without_secrets(address)
        self.shown = f"postgresql://{public}"
        self.engine = create_engine(
            "postgresql+psycopg://",
            creator=self._connect,
            max_overflow=-1,
            pool_pre_ping=True,
            hide_parameters=True,
        )
        event.listen(self.engine, "checkin", _restore_patience)

    def _connect(self) -> _ImpatientConnection:
        # libpq quotes a URL that it cannot read, so the secrets go to it separately.
        settings: dict[str, Any] = {**_DEFAULTS, **conninfo_to_dict(self.shown), **self._secrets}
        return _ImpatientConnection.connect(**{**settings, "client_encoding": "utf8"})

    def prepare(self, create: bool) -> None:
        with self.engine.connect() as connection:
            encoding = connection.scalar(select(func.current_setting("server_encoding")))
        if encoding not in ("UTF8", "SQL_ASCII"):
            raise StoreError(
                f"the database {self.shown} is encoded in {encoding}, which cannot hold every page's text; "
                "use one made with: createdb --encoding=UTF8 --template=template0"
            )

    def begin_reading(self, connection: Connection) -> None:
        connection.exec_driver_sql(
            "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY; "
            f"SET LOCAL lock_timeout = {LOCK_SECONDS * 1000:.0f}"
        )
        _driver(connection).patience = READ_SECONDS

    def begin_writing(self, connection: Connection, size: int) -> None:
        sending = size / SLOWEST_BYTES_A_SECOND
        connection.exec_driver_sql(
            # Whatever the server's default: a writer that waited its turn must see what the last one wrote.
            "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; "
            # A plan made while a table was small is kept, and would scan it when it is large.
            "SET LOCAL enable_seqscan = off; SET LOCAL jit = off; "
            f"SET LOCAL lock_timeout = {LOCK_SECONDS * 1000:.0f}; "
            f"SET LOCAL idle_in_transaction_session_timeout = {(FROZEN_SECONDS + sending) * 1000:.0f}"
        )
        _driver(connection).patience = ANSWER_SECONDS + sending

    def lock(self, connection: Connection, name: str, *, shared: bool = False) -> None:
        take = func.pg_advisory_xact_lock_shared if shared else func.pg_advisory_xact_lock
        connection.execute(select(take(crc32(f"crawlery {name}".encode()))))

    def insert_new(self, table: Table) -> Insert:
        return insert(table).on_conflict_do_nothing()

    def column_of(self, numbers: list[int]) -> ColumnElement[int]:
        return func.unnest(literal(numbers, ARRAY(BigInteger))).table_valued("value").render_derived().c.value

    def explain(self, error: BaseException) -> str:
        # Later lines can quote a row.
        reason = " ".join(str(error).strip().partition("\n")[0].split())
        state = getattr(error, "sqlstate", None)
        way_out = _WAYS_OUT.get(state) if state else "check --store, and that the server is running"
        return f"{reason}; {way_out}" if way_out else reason


def _driver(connection: Connection) -> _ImpatientConnection:
    return cast(_ImpatientConnection, connection.connection.driver_connection)


def _restore_patience(driver: _ImpatientConnection | None, _: object) -> None:
    if driver is not None:
        driver.patience = ANSWER_SECONDS


def _without_secrets(address: str) -> tuple[str, dict[str, str]]:
    """Split off the passwords, even one in which "@", "/" or "?" was left unescaped."""
    secrets = {}
    # With a well-formed host and then a query, any "@" belongs to the query.
    if found := re.fullmatch(
        r"((?:[^@]*@)?(?:(?:\[[^]]*\]|[^:@?,]*)(?::\d+)?,?)(?:/[^@?]*)?)\?(\w+=.*)", address
    ):
        place, query = found.groups()
    else:
        user, at, rest = address.rpartition("@")
        place, _, query = rest.partition("?")
        place = user + at + place
    user, at, place = place.rpartition("@")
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
    return user + at + place + ("?" + "&".join(kept) if kept else ""), secrets
