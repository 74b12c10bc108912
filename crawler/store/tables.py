"""The store's tables. A change to a table needs a migration and a higher FORMAT.

Several indexes and queries work around PostgreSQL's stale statistics. Until a table is next analysed, the
planner assumes that a new run has almost no rows, and would read the whole run to find one of them.
"""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
    func,
    select,
    text,
)

from crawler.frontier.identity import IdentityRules
from crawler.store.text import storable

# The newest revision under migrations/versions.
FORMAT = 3

# SQLite numbers rows only in a column of the type INTEGER, which there has 64 bits.
_SERIAL = BigInteger().with_variant(Integer, "sqlite")
# A literal, because a query that passed 'failed' as a parameter could not use the partial index.
IS_FAILED = text("outcome = 'failed'")

# The prefix "crawlery_" lets the store share a database with its user's own tables. There are no foreign
# keys, because they would slow every write, and a run is deleted in batches.
metadata = MetaData()

# Alembic's own table, declared here so that the format can be read and stamped without Alembic.
format_version = Table("crawlery_format", metadata, Column("version_num", String(32), primary_key=True))

# `project` is NULL until the first seed, and then empty for the project that has no name.
identity = Table("crawlery_store", metadata, Column("id", Text, primary_key=True), Column("project", Text))

runs = Table(
    "crawlery_runs",
    metadata,
    # Other tables refer to a run by this number. Code outside the store uses `id`.
    Column("run", _SERIAL, primary_key=True),
    Column("id", Text, nullable=False),
    Column("crawl", Text, nullable=False),
    Column("number", Integer, nullable=False),
    Column("started_at", Double, nullable=False),
    # "draft" (a reparse in progress, which readers do not see), "open", "complete", "deleting" or
    # "deleted". The row of a deleted run stays, so that a late worker cannot begin the run again.
    Column("state", Text, nullable=False),
    # For a run with an archive: its `RunSetup`, as JSON.
    Column("setup", Text),
    # The names of its --item-key fields, as a JSON array.
    Column("item_key", Text),
    # How many rows it has in the table of duplicate items.
    Column("duplicate_items", BigInteger, nullable=False, server_default="0"),
    # Once it has been judged: its `Health`, as JSON.
    Column("health", Text),
    # Commits up to this sequence number are ignored, because the run has since been emptied; see emptying.py.
    Column("finished_through", BigInteger, key="emptied_through"),
    # A `Publication`, if it has been published. A crawl's published run is the latest that has one.
    Column("publication", Text),
    # While it is held back: the outputs that `accept` will write, as JSON.
    Column("held_outputs", Text),
    # Once it has been finished: its --content.
    Column("content", Text),
    # Its `Ending`, as JSON.
    Column("ending", Text),
    # See `StoredRun`.
    Column("due_at", Double),
    # The next two spare a list of crawls from reading their runs: the number of items in its `Health`, and
    # its `ChangeTotals` as JSON, once those have been asked for.
    Column("item_count", BigInteger),
    Column("change_totals", Text),
    Index("crawlery_runs_by_id", "id", unique=True),
    Index("crawlery_runs_by_crawl", "crawl", "number"),
)
# The runs that readers see.
IS_VISIBLE = runs.c.state.in_(["open", "complete"])

# This covers only failed pages. postgres.py sets that condition for PostgreSQL, since naming the dialect here
# would import it for every command.
FAILED_PAGES_INDEX = Index("crawlery_pages_failed", "run", "sequence", sqlite_where=IS_FAILED)

# A row holds a Record, and the sequence number of the Commit that brought it.
pages = Table(
    "crawlery_pages",
    metadata,
    Column("run", BigInteger, primary_key=True),
    Column("id", BigInteger, primary_key=True),
    Column("url", Text, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("reason", Text),
    Column("detail", Text),
    Column("status", Integer),
    Column("depth", Integer, nullable=False),
    Column("referrer", Text),
    Column("parent", BigInteger),
    Column("method", Text, nullable=False),
    Column("parser", Text, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("fetched_at", Double, nullable=False),
    Column("seconds", Double),
    Column("size", BigInteger),
    Column("media_type", Text),
    Column("location", Text),
    # Stored as bytes, because it must come back exactly, even with NUL or lone surrogates.
    Column("request", LargeBinary),
    Column("sequence", BigInteger, nullable=False),
    Column("url_hash", BigInteger, nullable=False),
    Column("session", Text),
    Column("proxy", Text),
    Column("file", Text),
    # With "run" first and stale statistics, PostgreSQL would scan this index to find a page by its id.
    Index("crawlery_pages_by_url", "url_hash", "run"),
    FAILED_PAGES_INDEX,
)

items = Table(
    "crawlery_items",
    metadata,
    Column("id", _SERIAL, primary_key=True),
    Column("run", BigInteger, nullable=False),
    Column("page", BigInteger, nullable=False),
    Column("sequence", BigInteger, nullable=False),
    # Stored as text: jsonb would reorder keys, and an item that a JSON type refused would block the outbox.
    Column("data", Text, nullable=False),
    # See `Item` for these three. Format 1 stored no type, so read it through ITEM_TYPE.
    Column("type", Text),
    Column("key", Text),
    Column("file_links", Text),
    Index("crawlery_items_in_order", "run", "id"),
    # Finds a page's items. Sequences arrive in order, so this is cheaper to keep than an index of pages.
    Index("crawlery_items_by_sequence", "sequence", "page"),
    # An id is never used again, or a reader who is past it would miss the new item.
    sqlite_autoincrement=True,
)
ITEM_TYPE = func.coalesce(
    items.c.type,
    select(pages.c.parser).where(pages.c.run == items.c.run, pages.c.id == items.c.page).scalar_subquery(),
).label("type")

# For each --item-key of a run, the commit whose item has that key. See item_keys.py.
item_keys = Table(
    "crawlery_item_keys",
    metadata,
    Column("run", BigInteger, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("page", BigInteger, nullable=False),
    Column("sequence", BigInteger, nullable=False),
    Column("from_failure", Boolean, nullable=False),
)

# The items that were left out of a run because another has their key.
duplicate_items = Table(
    "crawlery_duplicate_items",
    metadata,
    Column("id", _SERIAL, primary_key=True),
    Column("run", BigInteger, nullable=False),
    Column("page", BigInteger, nullable=False),
    Column("sequence", BigInteger, nullable=False),
    Column("data", Text, nullable=False),
    Column("type", Text, nullable=False),
    Column("key", Text, nullable=False),
    Column("file_links", Text),
    Column("from_failure", Boolean, nullable=False),
    Index("crawlery_duplicate_items_in_order", "run", "id"),
    Index("crawlery_duplicate_items_by_sequence", "sequence", "page"),
    Index("crawlery_duplicate_items_by_key", "key"),
)

# What a published run keeps of earlier ones, since it could not check it; see keeping.py.
# A row holds a `SourcedItem`, whose `data` already has the names of its files.
kept_items = Table(
    "crawlery_kept_items",
    metadata,
    Column("run", BigInteger, primary_key=True),
    Column("id", BigInteger, primary_key=True),
    Column("page", BigInteger, nullable=False),
    Column("data", Text, nullable=False),
    Column("type", Text, nullable=False),
    Column("key", Text),
    Column("url", Text, nullable=False),
    Column("depth", Integer, nullable=False),
    Column("referrer", Text),
    Column("fetched_at", Double, nullable=False),
    Column("kept_from", Integer, nullable=False),
    Column("missing_runs", Integer, nullable=False),
    Column("is_from_complete_run", Boolean, nullable=False),
    Index("crawlery_kept_items_by_page", "page"),
    Index("crawlery_kept_items_by_key", "key"),
)
# A row holds a `Node`.
kept_pages = Table(
    "crawlery_kept_pages",
    metadata,
    Column("run", BigInteger, primary_key=True),
    Column("id", BigInteger, primary_key=True),
    Column("parent", BigInteger),
    Column("address", BigInteger, nullable=False),
    Column("spelling", BigInteger, nullable=False),
    Column("method", Text, nullable=False),
    Column("parser", Text, nullable=False),
    Column("result", Text, nullable=False),
    Column("target", BigInteger),
    Column("unread_runs", Integer, nullable=False),
    Column("missing_runs", Integer, nullable=False),
)

# The links that were not followed, each with the first reason for that.
refusals = Table(
    "crawlery_refusals",
    metadata,
    Column("run", BigInteger, primary_key=True),
    Column("url_hash", BigInteger, primary_key=True),
    Column("url", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("referrer", Text),
)

# See `Commit.attachments`. `data` is compressed with zstd.
attachments = Table(
    "crawlery_attachments",
    metadata,
    Column("run", BigInteger, primary_key=True),
    Column("page", BigInteger, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("sequence", BigInteger, nullable=False),
    Column("data", LargeBinary, nullable=False),
)

# Queued requests that have spilled out of Redis: encoded, one to a line, and compressed with zstd.
queue_blocks = Table(
    "crawlery_queue_blocks",
    metadata,
    Column("run", BigInteger, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

# The archive. `data` is a Capture as JSON; the other columns repeat what it is looked up by.
captures = Table(
    "crawlery_captures",
    metadata,
    Column("run", BigInteger, primary_key=True),
    Column("page", BigInteger, primary_key=True),
    Column("sequence", BigInteger, nullable=False),
    Column("key", BigInteger, nullable=False),
    Column("is_seed", Boolean, nullable=False),
    Column("status", Integer),
    Column("body", Text),
    Column("data", Text, nullable=False),
    Index("crawlery_captures_by_key", "key"),
)


def _job_columns() -> list[Column[Any]]:
    """The lease on a job, and why it has been failing; see jobs/leases.py."""
    return [
        Column("holder", Text),
        Column("leased_until", Double, nullable=False, server_default="0"),
        Column("problem", Text),
        Column("failing_since", Double),
        Column("failures", Integer, nullable=False, server_default="0"),
        Column("retry_at", Double, nullable=False, server_default="0"),
    ]


# The definitions that outlast a command, each with its `Schedule` if it has one. They may hold secrets.
definitions = Table(
    "crawlery_definitions",
    metadata,
    Column("crawl", Text, primary_key=True),
    Column("definition", Text, nullable=False),
    Column("cron", Text),
    Column("timezone", Text),
    Column("keep", Integer),
    Column("due_at", Double),
    Column("starting_run", Text),
    *_job_columns(),
)

# A row holds a `Delivery`.
deliveries = Table(
    "crawlery_deliveries",
    metadata,
    Column("id", _SERIAL, primary_key=True),
    Column("crawl", Text, nullable=False),
    # A hash of its target, by which it is recognised when a later command gives that again.
    Column("name", Text, nullable=False),
    # A `Destination` as JSON, which may hold secrets. It is NULL while the crawl does not have this output.
    Column("destination", Text),
    Column("is_live", Boolean, nullable=False),
    Column("host", Text),
    Column("first_run", Integer, nullable=False),
    Column("cursor", Text, nullable=False),
    # The event that is being sent. After a failure or a kill, exactly this is sent again.
    Column("pending", Text),
    Column("wakes", BigInteger, nullable=False, server_default="1"),
    Column("handled_wakes", BigInteger, nullable=False, server_default="0"),
    *_job_columns(),
    Index("crawlery_deliveries_by_name", "crawl", "name", unique=True),
    sqlite_autoincrement=True,
)

# What a webhook's receiver has, if it has applied every change. A row holds a `SentRow`.
sent_rows = Table(
    "crawlery_sent_rows",
    metadata,
    Column("delivery", BigInteger, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("url", Text, nullable=False),
    Column("type", Text, nullable=False),
    Column("data", Text, nullable=False),
    Column("digest", LargeBinary, nullable=False),
)
# The manifest of those rows, in compressed parts; see export/manifest.py.
sent_manifests = Table(
    "crawlery_sent_manifests",
    metadata,
    Column("delivery", BigInteger, primary_key=True),
    Column("part", Integer, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

# The server's further keys. `digest` is the SHA-256 of the key.
keys = Table(
    "crawlery_keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("digest", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("read_only", Boolean, nullable=False),
    Column("max_pages", BigInteger, nullable=False),
    Column("max_crawls", Integer, nullable=False),
    Column("created_at", Double, nullable=False),
    Index("crawlery_keys_by_digest", "digest", unique=True),
)

# What the server knows of a crawl beyond its definition; see callers/crawls.py.
caller_crawls = Table(
    "crawlery_caller_crawls",
    metadata,
    Column("crawl", Text, primary_key=True),
    # The id of the key that has defined it, if any has.
    Column("owner", Text),
    # The key whose limit on crawls at once it counts against, and until when it does so whatever its state.
    Column("counted_for", Text),
    Column("counted_until", Double, nullable=False, server_default="0"),
    # The id of a run that is being started. Any server completes that.
    Column("starting_run", Text),
    Column("expires_at", Double),
    # The name of the cache of single pages that its archive is a part of.
    Column("cache", Text),
    *_job_columns(),
)

# A row holds a `Start`. `id` is a hash of a caller's key and of its idempotency key.
starts = Table(
    "crawlery_starts",
    metadata,
    Column("id", Text, primary_key=True),
    Column("request_digest", Text, nullable=False),
    Column("crawl", Text, nullable=False),
    Column("run_id", Text, nullable=False),
    Column("number", Integer),
    Column("created_at", Double, nullable=False),
)


def _content_table(name: str) -> Table:
    """Content-addressed storage: a row is named by its hash, so runs with the same content share it."""
    return Table(
        name, metadata, Column("name", Text, primary_key=True), Column("body", LargeBinary, nullable=False)
    )


def _reference_table(name: str) -> Table:
    """Lists the runs that use each row of a content table. The row is deleted with its last reference."""
    return Table(
        name,
        metadata,
        Column("run", BigInteger, primary_key=True),
        Column("name", Text, primary_key=True),
        Index(f"{name}_by_name", "name"),
    )


# The files that spiders saved.
files = _content_table("crawlery_files")
run_files = _reference_table("crawlery_run_files")
# The bodies of archived responses, compressed with zstd.
bodies = _content_table("crawlery_bodies")
run_bodies = _reference_table("crawlery_run_bodies")

REFERENCE_TABLES = {files: run_files, bodies: run_bodies}
# For each other table that holds a run's rows, the column by which they are deleted in batches.
RUN_ROW_KEYS = (
    items.c.id,
    item_keys.c.key,
    duplicate_items.c.id,
    pages.c.id,
    refusals.c.url_hash,
    captures.c.page,
    queue_blocks.c.id,
    attachments.c.page,
    kept_items.c.id,
    kept_pages.c.id,
)


def url_key(url: str, rules: IdentityRules) -> str:
    """What is equal for any two URLs of the same page."""
    return rules.key(storable(url))


def url_hash(url: str, rules: IdentityRules) -> int:
    """URLs can be too long for PostgreSQL's indexes, so this hash is stored. `rules` are the run's."""
    return rules.of_url(storable(url))
