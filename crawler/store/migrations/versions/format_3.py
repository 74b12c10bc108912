"""Published runs with the items and pages that they keep of earlier ones, schedules, deliveries and keys.

Each healthy run is published. One that was never judged is published if it is complete and has not lost over
a fifth of its items. It is judged when a command first reads it, and withdrawn then if it looks broken.
"""

import json
from typing import Any

from alembic import op
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Connection,
    Double,
    Index,
    Integer,
    LargeBinary,
    Text,
    text,
)

revision = "3"
down_revision = "2"

# Counting items takes time, so only this many of each crawl's latest runs are considered.
MAX_UNJUDGED_RUNS = 10


def upgrade() -> None:
    op.add_column("crawlery_runs", Column("publication", Text))
    op.add_column("crawlery_runs", Column("held_outputs", Text))
    op.add_column("crawlery_runs", Column("content", Text))
    op.add_column("crawlery_runs", Column("ending", Text))
    op.add_column("crawlery_runs", Column("due_at", Double))
    op.add_column("crawlery_runs", Column("item_count", BigInteger))
    op.add_column("crawlery_runs", Column("change_totals", Text))
    op.create_index("crawlery_runs_by_crawl", "crawlery_runs", ["crawl", "number"])

    op.create_table(
        "crawlery_kept_items",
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
    op.create_table(
        "crawlery_kept_pages",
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
    create_tables_of_jobs()
    create_tables_of_callers()

    connection = op.get_bind()
    for crawl in connection.scalars(text("SELECT DISTINCT crawl FROM crawlery_runs")).all():
        publish_healthy_runs(connection, crawl)


def job_columns() -> list[Column[Any]]:
    return [
        Column("holder", Text),
        Column("leased_until", Double, nullable=False, server_default="0"),
        Column("problem", Text),
        Column("failing_since", Double),
        Column("failures", Integer, nullable=False, server_default="0"),
        Column("retry_at", Double, nullable=False, server_default="0"),
    ]


def create_tables_of_callers() -> None:
    op.create_table(
        "crawlery_keys",
        Column("id", Text, primary_key=True),
        Column("digest", Text, nullable=False),
        Column("name", Text, nullable=False),
        Column("read_only", Boolean, nullable=False),
        Column("max_pages", BigInteger, nullable=False),
        Column("max_crawls", Integer, nullable=False),
        Column("created_at", Double, nullable=False),
        Index("crawlery_keys_by_digest", "digest", unique=True),
    )
    op.create_table(
        "crawlery_caller_crawls",
        Column("crawl", Text, primary_key=True),
        Column("owner", Text),
        Column("counted_for", Text),
        Column("counted_until", Double, nullable=False, server_default="0"),
        Column("starting_run", Text),
        Column("expires_at", Double),
        Column("cache", Text),
        *job_columns(),
    )
    op.create_table(
        "crawlery_starts",
        Column("id", Text, primary_key=True),
        Column("request_digest", Text, nullable=False),
        Column("crawl", Text, nullable=False),
        Column("run_id", Text, nullable=False),
        Column("number", Integer),
        Column("created_at", Double, nullable=False),
    )


def create_tables_of_jobs() -> None:
    op.create_table(
        "crawlery_definitions",
        Column("crawl", Text, primary_key=True),
        Column("definition", Text, nullable=False),
        Column("cron", Text),
        Column("timezone", Text),
        Column("keep", Integer),
        Column("due_at", Double),
        Column("starting_run", Text),
        *job_columns(),
    )
    op.create_table(
        "crawlery_deliveries",
        Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
        Column("crawl", Text, nullable=False),
        Column("name", Text, nullable=False),
        Column("destination", Text),
        Column("is_live", Boolean, nullable=False),
        Column("host", Text),
        Column("first_run", Integer, nullable=False),
        Column("cursor", Text, nullable=False),
        Column("pending", Text),
        Column("wakes", BigInteger, nullable=False, server_default="1"),
        Column("handled_wakes", BigInteger, nullable=False, server_default="0"),
        *job_columns(),
        Index("crawlery_deliveries_by_name", "crawl", "name", unique=True),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "crawlery_sent_rows",
        Column("delivery", BigInteger, primary_key=True),
        Column("key", Text, primary_key=True),
        Column("url", Text, nullable=False),
        Column("type", Text, nullable=False),
        Column("data", Text, nullable=False),
        Column("digest", LargeBinary, nullable=False),
    )
    op.create_table(
        "crawlery_sent_manifests",
        Column("delivery", BigInteger, primary_key=True),
        Column("part", Integer, primary_key=True),
        Column("data", LargeBinary, nullable=False),
    )


def publish_healthy_runs(connection: Connection, crawl: str) -> None:
    query = """
        SELECT run, state, health FROM crawlery_runs
        WHERE crawl = :crawl AND state IN ('open', 'complete') ORDER BY number, run"""
    rows = connection.execute(text(query), {"crawl": crawl}).all()
    healthy_items = 0
    for position, row in enumerate(rows):
        if row.health:
            health = json.loads(row.health)
            is_healthy = health["is_accepted"] or not health["warnings"]
            items = sum(of_type["count"] for of_type in health["figures"]["items_by_type"].values())
        elif row.state == "complete" and position >= len(rows) - MAX_UNJUDGED_RUNS:
            count = text("SELECT count(*) FROM crawlery_items WHERE run = :run")
            items = connection.execute(count, {"run": row.run}).scalar_one()
            is_healthy = items > 0 and items * 5 >= healthy_items * 4
        else:
            continue
        note_count = text("UPDATE crawlery_runs SET item_count = :items WHERE run = :run")
        connection.execute(note_count, {"items": items, "run": row.run})
        if is_healthy:
            healthy_items = items
            publish = text("UPDATE crawlery_runs SET publication = 'healthy' WHERE run = :run")
            connection.execute(publish, {"run": row.run})
