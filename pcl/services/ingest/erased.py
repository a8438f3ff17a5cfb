"""Keep erased articles from being stored again, as news, as labels or in rejected rows."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from pcl.db import Connection
from pcl.db.deletion import erasures
from pcl.records.articles import Article, RejectedRow
from pcl.records.labels import Label
from pcl.text.mentions import hash_link, hash_mentions
from pcl.text.words import digest, fingerprint

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Mentions:
    """Tells whether a piece of raw text has the URL or a phrase of an erased article."""

    hashes: frozenset[str]

    @classmethod
    def load(cls, connection: Connection) -> "Mentions":
        return cls(frozenset(erasures.load_hashes(connection, ("name", "phrase"))))

    def __call__(self, raw: str) -> bool:
        return bool(self.hashes) and not self.hashes.isdisjoint(hash_mentions(raw))


def drop_erased_articles(connection: Connection, new: list[Article], path: str) -> list[Article]:
    """Return the new articles without those that have an erased one's identity, or mostly its text.

    The input's `path` is noted, so that it is read again if the block is lifted.
    """
    if not new or not erasures.has_hashes(connection):
        return new
    names = [_list_names(article) for article in new]
    sizes = [{digest(text): len(text) for text, _, _ in article.body} for article in new]
    by_name = erasures.find_hashes(connection, "name", [name for own in names for name in own])
    by_text = erasures.find_hashes(connection, "text", [text for own in sizes for text in own])
    kept, erasure_ids = [], set()
    for article, own_names, own_sizes in zip(new, names, sizes, strict=True):
        blocking = {by_name[name] for name in own_names if name in by_name}
        erased_texts = own_sizes.keys() & by_text.keys()
        if sum(own_sizes[text] for text in erased_texts) > sum(own_sizes.values()) / 2:
            blocking |= {by_text[text] for text in erased_texts}
        erasure_ids |= blocking
        if not blocking:
            kept.append(article)
    for erasure_id in erasure_ids:
        erasures.add_hashes(connection, erasure_id, {"input": [digest(path)]})
    return kept


def drop_erased_labels(connection: Connection, labels: list[Label]) -> list[Label]:
    if not erasures.has_hashes(connection):
        return labels
    erased = erasures.load_hashes(connection, ("name", "label"))
    kept = [each for each in labels if erased.isdisjoint((fingerprint(each.text), hash_link(each.article)))]
    if skipped := len(labels) - len(kept):
        log.info("Skipped %d label(s) of erased articles.", skipped)
    return kept


def redact_rejected_rows(connection: Connection, rows: Sequence[RejectedRow]) -> Sequence[RejectedRow]:
    """Return the rows, with no content or reason in those that mention an erased article."""
    mentions = Mentions.load(connection)
    return [
        RejectedRow(row.line, "it is part of an erased article")
        if mentions(f"{row.reason} {row.content}")
        else row
        for row in rows
    ]


def _list_names(article: Article) -> Collection[str]:
    # Pages that differ only in hidden query parameters have the same link, and are named by their input.
    link = hash_link(article.url) if article.url and article.named_by == "url" else None
    return list(filter(None, (article.key, article.guid_key, link)))
