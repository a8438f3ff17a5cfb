"""The tables and views, as the newest migration leaves them."""

from pcl.db.tables import labels, models, news, review
from pcl.db.tables.base import metadata

__all__ = ["REVISION", "labels", "metadata", "models", "news", "review"]

REVISION = "0004"
