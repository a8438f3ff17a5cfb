"""Recognising edits of rows that have no link and no name, so that their key changes with their text.

The stored article takes the new version's key, and is then revised like any other. A wrong match would take
a paragraph off the queue, so an id alone is never enough, and in doubt both rows stay.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain

from pcl.chunks import chunks
from pcl.db import Connection, Database, edits
from pcl.formats.grouping import Delivery
from pcl.records.articles import Article
from pcl.text.words import digest

Pair = tuple[Article, Article]  # a stored article and its new version

_SAMPLE = 1000
_WIDEST_GAP = 50
_ALIKE = 0.4


def marks(article: Article) -> list[str]:
    """One for each paragraph of a whole article that has an id or a title."""
    row_id = article.texts[0][2]
    if not (article.is_nameless and len(article.texts) > 1 and (row_id or article.title)):
        return []
    return [digest(json.dumps([article.source, row_id, article.title, text])) for text, _, _ in article.texts]


def follow_edits(db: Database, delivery: Delivery, file_id: int) -> None:
    if not delivery.nameless:
        return
    with db.read() as connection:
        for pairs in chunks(_by_place(connection, delivery, file_id), 1000):
            _rekey(db, pairs)
        if delivery.nameless < delivery.paragraphs:
            for page in delivery.pages():
                _rekey(db, list(_by_marks(connection, delivery, page)))


def _rekey(db: Database, pairs: list[Pair]) -> None:
    if pairs:
        with db.write() as connection:
            for old, new in pairs:
                edits.rekey(connection, old.key, new.key)


def _by_marks(connection: Connection, delivery: Delivery, page: list[Article]) -> Iterator[Pair]:
    """In any file: the same id and title, a paragraph in common, and much of the wording."""
    marked = [(article, found) for article in page if (found := marks(article))]
    keys = edits.marked_keys(connection, [mark for _, found in marked for mark in found])
    stored = edits.load(connection, [key for key in set(keys.values()) if key not in delivery])
    for article, found in marked:
        candidates = [stored[key] for key in dict.fromkeys(map(keys.get, found)) if key in stored]
        if old := _most_alike(article, candidates):
            yield stored.pop(old.key), article


def _by_place(connection: Connection, delivery: Delivery, file_id: int) -> Iterator[Pair]:
    """In a new version of a file: a row that stands where another has gone, between the rows that stayed."""
    sample = delivery.sample(_SAMPLE)
    stayed = Counter(file for file, _ in edits.places(connection, sample).values())
    main_file = next((file for file, count in stayed.items() if count > len(sample) / 2), None)
    earlier = file_id if stayed[file_id] or len(sample) == 1 else main_file
    if earlier is None:
        return
    for after, before, new in _gaps(connection, delivery, earlier):
        keys = edits.keys_between(connection, earlier, after, before, _WIDEST_GAP)
        stored = edits.load(connection, gone := [key for key in keys if key not in delivery])
        old = [stored[key] for key in gone if key in stored]
        is_enclosed = bool(after and before) and len(old) == len(new) == 1
        for article in new:
            match = _most_alike(article, old)
            # Where most of the file stayed, an id or both neighbours vouch even for wholly new words.
            if match is None and earlier == main_file and (is_enclosed or article.texts[0][2]):
                match = next((each for each in old if _details(each) == _details(article)), None)
            if match:
                old.remove(match)
                yield match, article


def _gaps(
    connection: Connection, delivery: Delivery, earlier: int
) -> Iterator[tuple[int, int | None, list[Article]]]:
    """Each run of new rows, with the lines that its neighbours had in the earlier file."""
    after, new = 0, list[Article]()
    for page in delivery.pages():
        places = edits.places(connection, [article.key for article in page])
        for article in page:
            file, line = places.get(article.key, (None, 0))
            if file == earlier:
                if new:
                    yield after, line, new
                after, new = line, []
            elif file is None and article.is_nameless and len(new) < _WIDEST_GAP:
                new.append(article)
    if new:
        yield after, None, new


def _most_alike(article: Article, candidates: Iterable[Article]) -> Article | None:
    """By the share of pairs of neighbouring words that two texts have in common."""
    pairs = _word_pairs(article)
    best, most = None, _ALIKE
    for candidate in candidates:
        if _details(candidate)[:3] == _details(article)[:3]:
            theirs = _word_pairs(candidate)
            if (share := 2 * len(pairs & theirs) / (len(pairs) + len(theirs))) >= most:
                best, most = candidate, share
    return best


def _word_pairs(article: Article) -> set[tuple[str, str]]:
    words = re.findall(r"\w+", " ".join(text for text, _, _ in article.texts).casefold())
    return set(zip(chain([""], words), chain(words, [""]), strict=True))


def _details(article: Article) -> tuple[object, ...]:
    return article.source, article.texts[0][2], article.title, article.published_at
