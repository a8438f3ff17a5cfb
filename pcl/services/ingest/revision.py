"""What a new delivery of an article changes in the stored one."""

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
        """Unchanged text keeps its row, and with it its score.

        A delivery that is not whole supersedes nothing: what it lacks may lie in a rejected row.
        """
        files = {each.file_id for each in stored} if replaces_all else _replaced_files(stored, incoming)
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
        start = next((place for place, each in enumerate(stored) if each.file_id in files), len(stored))
        before = set(stored)
        for position, paragraph in enumerate([*kept[:start], *delivered, *kept[start:]]):
            if (placed := paragraph._replace(position=position)) not in before:
                (self.new if placed.id is None else self.moved).append(placed)


def _replaced_files(stored: list[Paragraph], incoming: list[Paragraph]) -> set[int]:
    """The files whose part of the article this delivery is a new version of.

    Rows from another file that share no text and no id with the stored ones continue the article, as when a
    long export is cut into parts. But one row for one row is a rewrite, unless their ids tell them apart.
    """
    texts, row_ids = {each.text for each in incoming}, {each.row_id for each in incoming} - {None}
    one_for_one = all(len({(each.file_id, each.line) for each in side}) == 1 for side in (stored, incoming))
    return {incoming[0].file_id} | {
        each.file_id
        for each in stored
        if each.text in texts or each.row_id in row_ids or (one_for_one and not (each.row_id and row_ids))
    }
