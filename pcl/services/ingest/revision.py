"""Work out which stored paragraphs a new version of an article adds, moves or supersedes."""

from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field

from pcl.records.articles import Paragraph


@dataclass
class Revision:
    new: list[Paragraph] = field(default_factory=list)
    moved: list[Paragraph] = field(default_factory=list)
    superseded: list[Paragraph] = field(default_factory=list)

    def add(
        self,
        stored: list[Paragraph],
        incoming: list[Paragraph],
        is_whole: Callable[[], bool],
        *,
        replaces_all: bool,
    ) -> None:
        """Compare one article's incoming paragraphs with the stored ones, and record the changes.

        Unchanged text keeps its database row, and so its score. Nothing is superseded unless `is_whole()`,
        because a missing paragraph may only be in a rejected row.
        """
        files = (
            {paragraph.file_id for paragraph in stored}
            if replaces_all
            else _find_replaced_files(stored, incoming)
        )
        reusable: dict[str, deque[Paragraph]] = defaultdict(deque)
        for paragraph in stored:
            if paragraph.file_id in files:
                reusable[paragraph.text].append(paragraph)
        delivered = [
            paragraph._replace(id=reusable[paragraph.text].popleft().id)
            if reusable[paragraph.text]
            else paragraph
            for paragraph in incoming
        ]
        missing = [paragraph for left in reusable.values() for paragraph in left]
        if missing and is_whole():
            self.superseded += missing
        else:
            delivered += missing

        kept = [paragraph for paragraph in stored if paragraph.file_id not in files]
        start = next(
            (place for place, paragraph in enumerate(stored) if paragraph.file_id in files), len(stored)
        )
        before = set(stored)
        for position, paragraph in enumerate([*kept[:start], *delivered, *kept[start:]]):
            if (placed := paragraph._replace(position=position)) not in before:
                (self.new if placed.id is None else self.moved).append(placed)


def _find_replaced_files(stored: list[Paragraph], incoming: list[Paragraph]) -> set[int]:
    """Return the ids of the files whose paragraphs of this article the incoming ones replace.

    Rows from another file that share no text and no id with the stored ones continue the article, as when a
    long export is split into parts. The exception is one incoming row against one stored row: that is a
    rewrite, unless they have different ids.
    """
    texts, row_ids = (
        {paragraph.text for paragraph in incoming},
        {paragraph.row_id for paragraph in incoming} - {None},
    )
    one_for_one = all(
        len({(paragraph.file_id, paragraph.line) for paragraph in side}) == 1 for side in (stored, incoming)
    )
    return {incoming[0].file_id} | {
        paragraph.file_id
        for paragraph in stored
        if paragraph.text in texts
        or paragraph.row_id in row_ids
        or (one_for_one and not (paragraph.row_id and row_ids))
    }
