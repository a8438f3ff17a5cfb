"""The table that logs each run of a step and its outcome."""

import sqlalchemy as sa

from pcl.db.tables.base import Id, Moment, metadata, now, required

runs = sa.Table(
    "runs",
    metadata,
    sa.Column("id", Id, primary_key=True),
    required("step", sa.Text),
    required("lock", sa.Text),  # a lock that is held while the run's process is alive
    required("started_at", Moment, default=now),
    sa.Column("finished_at", Moment),
    sa.Column("outcome", sa.Text),
    sa.Column("summary", sa.Text),
    sa.Index("ix_runs_step", "step", "id"),
)
