"""The first tables. A revision is named by its format's number, and never changes once released."""

import secrets

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, LargeBinary, Text, text

revision = "1"
down_revision = None

SERIAL = BigInteger().with_variant(Integer, "sqlite")


def upgrade() -> None:
    identity = op.create_table(
        "crawlery_store", Column("id", Text, primary_key=True), Column("project", Text)
    )
    op.bulk_insert(identity, [{"id": secrets.token_hex(16)}])

    op.create_table(
        "crawlery_runs",
        Column("run", SERIAL, primary_key=True),
        Column("id", Text, nullable=False),
        Column("crawl", Text, nullable=False),
        Column("number", Integer, nullable=False),
        Column("started_at", Double, nullable=False),
        Column("state", Text, nullable=False),
        Column("setup", Text),
    )
    op.create_index("crawlery_runs_by_id", "crawlery_runs", ["id"], unique=True)

    op.create_table(
        "crawlery_pages",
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
        Column("request", LargeBinary),
        Column("sequence", BigInteger, nullable=False),
        Column("url_hash", BigInteger, nullable=False),
    )
    op.create_index("crawlery_pages_by_url", "crawlery_pages", ["url_hash", "run"])
    failed = text("outcome = 'failed'")
    op.create_index(
        "crawlery_pages_failed",
        "crawlery_pages",
        ["run", "sequence"],
        sqlite_where=failed,
        postgresql_where=failed,
    )

    op.create_table(
        "crawlery_items",
        Column("id", SERIAL, primary_key=True),
        Column("run", BigInteger, nullable=False),
        Column("page", BigInteger, nullable=False),
        Column("sequence", BigInteger, nullable=False),
        Column("data", Text, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("crawlery_items_in_order", "crawlery_items", ["run", "id"])
    op.create_index("crawlery_items_by_sequence", "crawlery_items", ["sequence", "page"])

    op.create_table(
        "crawlery_refusals",
        Column("run", BigInteger, primary_key=True),
        Column("url_hash", BigInteger, primary_key=True),
        Column("url", Text, nullable=False),
        Column("reason", Text, nullable=False),
        Column("referrer", Text),
    )

    op.create_table(
        "crawlery_files",
        Column("name", Text, primary_key=True),
        Column("body", LargeBinary, nullable=False),
    )
    op.create_table(
        "crawlery_run_files",
        Column("run", BigInteger, primary_key=True),
        Column("name", Text, primary_key=True),
    )
    op.create_index("crawlery_run_files_by_name", "crawlery_run_files", ["name"])

    op.create_table(
        "crawlery_captures",
        Column("run", BigInteger, primary_key=True),
        Column("page", BigInteger, primary_key=True),
        Column("sequence", BigInteger, nullable=False),
        Column("key", BigInteger, nullable=False),
        Column("is_seed", Boolean, nullable=False),
        Column("status", Integer),
        Column("body", Text),
        Column("data", Text, nullable=False),
    )
    op.create_index("crawlery_captures_by_key", "crawlery_captures", ["key"])
    op.create_table(
        "crawlery_bodies",
        Column("name", Text, primary_key=True),
        Column("body", LargeBinary, nullable=False),
    )
    op.create_table(
        "crawlery_run_bodies",
        Column("run", BigInteger, primary_key=True),
        Column("name", Text, primary_key=True),
    )
    op.create_index("crawlery_run_bodies_by_name", "crawlery_run_bodies", ["name"])
