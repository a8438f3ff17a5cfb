"""Knowledge tags: character spans for each text, source and tagger version."""

from collections.abc import Iterable, Mapping

import sqlalchemy as sa

from pcl.db.engine import upsert
from pcl.db.tables.labels import tags
from pcl.records.tags import Source, Tag, TagFailure


def load(
    connection: sa.Connection, source: Source, tagger: str, digests: Iterable[str]
) -> dict[str, list[Tag]]:
    """By the text's digest. A text that failed is left out, so that it is tried again."""
    query = sa.select(tags.c.digest, tags.c.spans).where(
        tags.c.source == source, tags.c.tagger == tagger, tags.c.digest.in_(digests), tags.c.failure.is_(None)
    )
    return {digest: [Tag(*span) for span in spans] for digest, spans in connection.execute(query)}


def store(
    connection: sa.Connection, source: Source, tagger: str, found: Mapping[str, list[Tag] | TagFailure]
) -> None:
    """`found` gives, by the text's digest, its tags or why there are none."""
    rows = [
        {"digest": digest, "source": source, "tagger": tagger, "spans": None, "failure": None}
        | ({"failure": result.reason} if isinstance(result, TagFailure) else {"spans": result})
        for digest, result in found.items()
    ]
    upsert(connection, tags, rows)
