"""Alembic runs this file to apply revisions."""

from alembic import context

from pcl.db.engine import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
