"""Run by Alembic, inside the transaction that `schema.migrate` was given."""

from alembic import context

from crawler.store.tables import format_version

context.configure(connection=context.config.attributes["connection"], version_table=format_version.name)
context.run_migrations()
