"""The log of erasures, the hashes that recognise erased text, and the ids that must not be used again."""

import sqlalchemy as sa

from pcl.db.tables.base import Id, Moment, metadata, now, required

# Part of the review log: the ids continue those of `review_log`, and the view `decisions` shows both.
erasures = sa.Table(
    "erasures",
    metadata,
    sa.Column("id", Id, primary_key=True, autoincrement=False),
    sa.Column("article_id", Id, index=True),  # null if the URL was only in labels or rejected rows
    required("operator", sa.Text),
    required("reason", sa.Text),
    required("logged_at", Moment, default=now),
    sa.Column("lifts", Id, sa.ForeignKey("erasures.id")),  # set in an entry that lifts an earlier one's block
    sa.Column("ingested_at", Moment),  # when the article first came in
    sa.Column("finished_at", Moment),  # null until the files outside the tables are clean too
)

# They are deleted when the block is lifted. `pcl.db.deletion.erasures.Kind` describes the kinds.
erased_hashes = sa.Table(
    "erased_hashes",
    metadata,
    sa.Column("kind", sa.Text, primary_key=True),
    sa.Column("hash", sa.Text, primary_key=True),
    sa.Column("erasure_id", Id, sa.ForeignKey("erasures.id"), primary_key=True),
)

# SQLite only: the highest id that a table has had. See `pcl.db.deletion.ids`.
used_ids = sa.Table(
    "used_ids",
    metadata,
    sa.Column("table_name", sa.Text, primary_key=True),
    required("highest", sa.BigInteger),
)
