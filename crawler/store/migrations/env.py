"""Run by Alembic, inside the transaction that `schema.migrate` was given."""

from alembic import context

from crawler.store.tables import formats

context.configure(connection=context.config.attributes["connection"], version_table=formats.name)
context.run_migrations()
