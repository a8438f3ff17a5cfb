"""Work out which stored paragraphs a new version of an article adds, moves or supersedes."""

from collections import Counter, defaultdict, deque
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

        Unchanged text keeps its database row, and so its score. Only the headline is superseded unless
        `is_whole()`, because a missing paragraph may only be in a rejected row.
        """
        replaced = set(stored) if replaces_all else _find_replaced(stored, incoming)
        reusable: dict[str, deque[Paragraph]] = defaultdict(deque)
        for paragraph in stored:
            if paragraph in replaced:
                reusable[paragraph.text].append(paragraph)
        delivered = [
            Paragraph(*paragraph[:-1], reusable[paragraph.text].popleft().id)
            if reusable[paragraph.text]
            else paragraph
            for paragraph in incoming
        ]
        missing = [paragraph for left in reusable.values() for paragraph in left]
        may_supersede = bool(missing) and is_whole()
        for paragraph in missing:
            (self.superseded if may_supersede or paragraph.kind == "headline" else delivered).append(
                paragraph
            )

        before, after = list[Paragraph](), list[Paragraph]()
        reached_kinds = set()
        for paragraph in stored:
            if paragraph in replaced:
                reached_kinds.add(paragraph.kind)
            else:
                (after if paragraph.kind in reached_kinds else before).append(paragraph)
        unchanged, counts = set(stored), Counter[str]()
        for paragraph in (*before, *delivered, *after):
            if paragraph.position != counts[paragraph.kind]:
                paragraph = paragraph._replace(position=counts[paragraph.kind])
            counts[paragraph.kind] += 1
            if paragraph not in unchanged:
                (self.new if paragraph.id is None else self.moved).append(paragraph)


def _find_replaced(stored: list[Paragraph], incoming: list[Paragraph]) -> set[Paragraph]:
    """Return the stored paragraphs that the incoming ones replace: usually all of them.

    Rows from another file that share no body text and no id with the stored ones continue the article, as
    when a long export is split into parts. The exception is one incoming row against one stored row: that is
    a rewrite, unless they have different ids.
    """
    old, new = ([each for each in side if each.kind == "body"] for side in (stored, incoming))
    texts, row_ids = {each.text for each in new}, {each.row_id for each in new} - {None}
    one_for_one = all(len({(each.file_id, each.line) for each in side}) == 1 for side in (old, new))
    files = {incoming[0].file_id} | {
        each.file_id
        for each in old
        if each.text in texts or each.row_id in row_ids or (one_for_one and not (each.row_id and row_ids))
    }
    single_kinds = {each.kind for each in incoming} & {"headline", "standfirst"}
    all_texts = {each.text for each in incoming}
    return {
        each
        for each in stored
        if each.file_id in files or each.kind in single_kinds or each.text in all_texts
    }
