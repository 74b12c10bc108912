"""Sessions, the health of runs, spilled queues, attachments, and the types, keys and files of items.

It adds only empty columns and tables. So it takes a moment on a store of any size, and a second process that
opens the store meanwhile does not time out.
"""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, LargeBinary, Text

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.add_column("crawlery_runs", Column("item_key", Text))
    op.add_column("crawlery_runs", Column("duplicate_items", BigInteger, nullable=False, server_default="0"))
    op.add_column("crawlery_runs", Column("health", Text))
    op.add_column("crawlery_runs", Column("finished_through", BigInteger))

    op.add_column("crawlery_pages", Column("session", Text))
    op.add_column("crawlery_pages", Column("proxy", Text))
    op.add_column("crawlery_pages", Column("file", Text))

    op.create_table(
        "crawlery_queue_blocks",
        Column("run", BigInteger, primary_key=True),
        Column("id", Text, primary_key=True),
        Column("data", LargeBinary, nullable=False),
    )

    op.create_table(
        "crawlery_attachments",
        Column("run", BigInteger, primary_key=True),
        Column("page", BigInteger, primary_key=True),
        Column("kind", Text, primary_key=True),
        Column("sequence", BigInteger, nullable=False),
        Column("data", LargeBinary, nullable=False),
    )

    op.add_column("crawlery_items", Column("type", Text))
    op.add_column("crawlery_items", Column("key", Text))
    op.add_column("crawlery_items", Column("file_links", Text))
    op.create_table(
        "crawlery_item_keys",
        Column("run", BigInteger, primary_key=True),
        Column("key", Text, primary_key=True),
        Column("page", BigInteger, nullable=False),
        Column("sequence", BigInteger, nullable=False),
        Column("from_failure", Boolean, nullable=False),
    )
    op.create_table(
        "crawlery_duplicate_items",
        Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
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
