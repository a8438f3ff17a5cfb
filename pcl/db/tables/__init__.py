"""The tables and views, as the newest migration leaves them."""

from pcl.db.tables import erasures, labels, models, news, review, runs
from pcl.db.tables.base import metadata

__all__ = ["REVISION", "erasures", "labels", "metadata", "models", "news", "review", "runs"]

REVISION = "0010"
