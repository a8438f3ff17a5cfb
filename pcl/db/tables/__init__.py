"""The tables and views, as the newest migration leaves them."""

from pcl.db.tables import labels, models, news, review, runs
from pcl.db.tables.base import metadata

__all__ = ["REVISION", "labels", "metadata", "models", "news", "review", "runs"]

REVISION = "0009"
