"""Match edited rows to their stored articles when only the text identifies them.

Such an article is "nameless": it has no link, file name, or id with a title, so an edit changes its key. On a
match, the stored article gets the new key, and is then revised like any other. A wrong match would remove a
paragraph from the review queue, so an id alone is never enough, and in doubt both rows are kept.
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

_SAMPLE_SIZE = 1000
_MAX_GAP_ROWS = 50
_MIN_SIMILARITY = 0.4


def compute_marks(article: Article) -> list[str]:
    """Return an article's marks: a hash for each paragraph, by which an edited version can be found.

    Only a nameless article with several paragraphs and an id or a title has marks.
    """
    row_id = article.texts[0][2]
    if not (article.is_nameless and len(article.texts) > 1 and (row_id or article.title)):
        return []
    return [digest(json.dumps([article.source, row_id, article.title, text])) for text, _, _ in article.texts]


def match_edits(db: Database, delivery: Delivery, file_id: int) -> None:
    """Give each stored article that this delivery edits the key of its new version."""
    if not delivery.nameless:
        return
    with db.read() as connection:
        for pairs in chunks(_match_by_position(connection, delivery, file_id), 1000):
            _update_keys(db, pairs)
        if delivery.nameless < delivery.paragraphs:
            for page in delivery.pages():
                _update_keys(db, list(_match_by_marks(connection, delivery, page)))


def _update_keys(db: Database, pairs: list[Pair]) -> None:
    if pairs:
        with db.write() as connection:
            for old, new in pairs:
                edits.change_key(connection, old.key, new.key)


def _match_by_marks(connection: Connection, delivery: Delivery, page: list[Article]) -> Iterator[Pair]:
    """Match articles from any file that have the same id and title, a shared paragraph and similar text."""
    marked = [(article, found) for article in page if (found := compute_marks(article))]
    keys = edits.find_keys_by_mark(connection, [mark for _, found in marked for mark in found])
    stored = edits.load_articles(connection, [key for key in set(keys.values()) if key not in delivery])
    for article, found in marked:
        candidates = [stored[key] for key in dict.fromkeys(map(keys.get, found)) if key in stored]
        if old := _find_most_similar(article, candidates):
            yield stored.pop(old.key), article


def _match_by_position(connection: Connection, delivery: Delivery, file_id: int) -> Iterator[Pair]:
    """In a new version of a file, match each new row to a removed row between the same unchanged rows."""
    sample = delivery.sample(_SAMPLE_SIZE)
    unchanged_by_file = Counter(file for file, _ in edits.find_positions(connection, sample).values())
    main_file = next((file for file, count in unchanged_by_file.items() if count > len(sample) / 2), None)
    earlier = file_id if unchanged_by_file[file_id] or len(sample) == 1 else main_file
    if earlier is None:
        return
    for after, before, new in _find_gaps(connection, delivery, earlier):
        keys = edits.find_keys_between(connection, earlier, after, before, _MAX_GAP_ROWS)
        stored = edits.load_articles(connection, gone := [key for key in keys if key not in delivery])
        old = [stored[key] for key in gone if key in stored]
        is_enclosed = bool(after and before) and len(old) == len(new) == 1
        for article in new:
            match = _find_most_similar(article, old)
            # If most rows are unchanged, the same id or the same two neighbours match even a full rewrite.
            if match is None and earlier == main_file and (is_enclosed or article.texts[0][2]):
                match = next((each for each in old if _get_details(each) == _get_details(article)), None)
            if match:
                old.remove(match)
                yield match, article


def _find_gaps(
    connection: Connection, delivery: Delivery, earlier: int
) -> Iterator[tuple[int, int | None, list[Article]]]:
    """Yield each run of new rows, after the line numbers that its two neighbours had in the earlier file."""
    after, new = 0, list[Article]()
    for page in delivery.pages():
        places = edits.find_positions(connection, [article.key for article in page])
        for article in page:
            file, line = places.get(article.key, (None, 0))
            if file == earlier:
                if new:
                    yield after, line, new
                after, new = line, []
            elif file is None and article.is_nameless and len(new) < _MAX_GAP_ROWS:
                new.append(article)
    if new:
        yield after, None, new


def _find_most_similar(article: Article, candidates: Iterable[Article]) -> Article | None:
    """Return the candidate with the most similar text (Dice coefficient of word bigrams), if close enough."""
    pairs = _collect_bigrams(article)
    best, best_share = None, _MIN_SIMILARITY
    for candidate in candidates:
        if _get_details(candidate)[:3] == _get_details(article)[:3]:
            theirs = _collect_bigrams(candidate)
            if (share := 2 * len(pairs & theirs) / (len(pairs) + len(theirs))) >= best_share:
                best, best_share = candidate, share
    return best


def _collect_bigrams(article: Article) -> set[tuple[str, str]]:
    words = re.findall(r"\w+", " ".join(text for text, _, _ in article.texts).casefold())
    return set(zip(chain([""], words), chain(words, [""]), strict=True))


def _get_details(article: Article) -> tuple[object, ...]:
    return article.source, article.texts[0][2], article.title, article.published_at
