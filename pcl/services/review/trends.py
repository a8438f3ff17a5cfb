"""Count flags and compute the rate of confirmed flags, by time, source, section, author and community.

Each group carries the filters that select its paragraphs, so that a page can link every count to its rows.
"""

import calendar
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time
from functools import partial
from typing import Literal, NamedTuple

from pcl.db.communities import get_last_paragraph_id
from pcl.db.review.overview import Cell, count_cells
from pcl.records.filters import Filters
from pcl.services.review.paragraphs import split_names
from pcl.services.workspace import Workspace
from pcl.stats.rates import compute_clustered_interval
from pcl.text.names import ANY_QUOTE, list_names

Dimension = Literal["month", "day", "source", "section", "author", "community"]

# To be given a rate, a group needs MIN_ARTICLES, and either MIN_PARAGRAPHS or MIN_FLAGS. To be ranked, it
# also needs the share MIN_DECIDED of its flags decided.
MIN_ARTICLES = 5
MIN_PARAGRAPHS = 300
MIN_FLAGS = 10
MIN_DECIDED = 0.8

LARGE_ARCHIVE = 1_000_000  # paragraphs


class PerThousand(NamedTuple):
    """Confirmed flags per 1,000 scored paragraphs, with the 95% interval.

    `ceiling` is where the interval would end if every undecided flag were confirmed.
    """

    value: float
    low: float
    high: float
    ceiling: float


@dataclass(frozen=True)
class Group:
    """The counts of the paragraphs that `filters` select, including those that retention has deleted."""

    name: str
    filters: Filters
    articles: int
    paragraphs: int  # those with a score
    not_scored: int
    confirmed: int
    dismissed: int
    unsure: int
    waiting: int
    deleted: int  # flags that retention deleted before anyone reviewed them
    misses: int  # confirmed, but not flagged
    rate: PerThousand | None  # None if nothing is scored

    @property
    def flags(self) -> int:
        return self.confirmed + self.dismissed + self.undecided

    @property
    def undecided(self) -> int:
        return self.unsure + self.waiting + self.deleted

    @property
    def is_large(self) -> bool:
        return self.articles >= MIN_ARTICLES and (
            self.paragraphs >= MIN_PARAGRAPHS or self.flags >= MIN_FLAGS
        )

    @property
    def is_reviewed(self) -> bool:
        decided = self.confirmed + self.dismissed
        return decided >= MIN_DECIDED * (decided + self.undecided)

    @property
    def is_comparable(self) -> bool:
        return self.is_large and self.is_reviewed


class Trends(NamedTuple):
    total: Group
    groups: dict[Dimension, list[Group]]


def measure_trends(workspace: Workspace, filters: Filters, dimensions: Iterable[Dimension]) -> Trends:
    """Return the totals of the paragraphs that match the filters, and their groups in each dimension.

    Months and days come latest first. Other groups are ranked by their rate if they are comparable, and the
    rest follow, largest first. A dimension that the filters already fix is left out.
    """
    with workspace.db.read() as connection:
        cells = count_cells(connection, filters)
    groups: dict[Dimension, list[Group]] = {}
    for dimension in dimensions:
        if dimension in ("month", "day"):
            groups[dimension] = _group_by_time(cells, filters, dimension)
        elif not getattr(filters, dimension):
            groups[dimension] = _group_by_name(cells, filters, dimension)
    return Trends(_sum_cells("", filters, cells), groups)


def is_archive_large(workspace: Workspace) -> bool:
    """Return whether so many paragraphs have been stored that counting them all takes seconds."""
    with workspace.db.read() as connection:
        return get_last_paragraph_id(connection) > LARGE_ARCHIVE


def _group_by_time(cells: Sequence[Cell], filters: Filters, unit: Dimension) -> list[Group]:
    groups = []
    by_start = _index(cells, lambda cell: cell.day if unit == "day" else f"{cell.day[:-2]}01")
    for start in sorted(by_start, reverse=True):
        first = date.fromisoformat(start)
        last = first if unit == "day" else first.replace(day=calendar.monthrange(first.year, first.month)[1])
        since, until = datetime.combine(first, time.min, UTC), datetime.combine(last, time.max, UTC)
        within = replace(
            filters, since=max(since, filters.since or since), until=min(until, filters.until or until)
        )
        name = f"{first:%a} {first.day} {first:%b %Y}" if unit == "day" else f"{first:%B %Y}"
        groups.append(_sum_cells(name, within, by_start[start]))
    return groups


def _group_by_name(cells: Sequence[Cell], filters: Filters, dimension: Dimension) -> list[Group]:
    if dimension == "community":
        members = _split_lists(_index(cells, lambda cell: cell.communities), split_names)
    else:
        by_value = _index(cells, lambda cell: getattr(cell, dimension) or "")
        members = _split_lists(by_value, partial(list_names, dimension))
    groups = [
        _sum_cells(name, replace(filters, **{dimension: name}), its_cells)  # type: ignore[arg-type]
        for name, its_cells in members.items()
    ]
    return sorted(groups, key=_order_by_rank)


def _order_by_rank(group: Group) -> tuple[float, int, str]:
    rate = group.rate.value if group.rate and group.is_comparable else -1
    return -rate, -group.paragraphs, group.name.lower()


def _index(cells: Iterable[Cell], get_key: Callable[[Cell], str]) -> dict[str, list[Cell]]:
    indexed = defaultdict(list)
    for cell in cells:
        indexed[get_key(cell)].append(cell)
    return indexed


def _split_lists(
    by_list: dict[str, list[Cell]], split: Callable[[str], Iterable[str]]
) -> dict[str, list[Cell]]:
    """Return the cells of each item in the lists. Case and quote marks are ignored."""
    spellings, members = defaultdict(list), defaultdict[str, list[Cell]](list)
    for joined, cells in by_list.items():
        by_key = {ANY_QUOTE.sub("'", name.lower()): name for name in split(joined)}
        for key, name in by_key.items():
            spellings[key].append(name)
            members[key] += cells
    return {_choose_spelling(spellings[key]): cells for key, cells in members.items()}


def _choose_spelling(spellings: Iterable[str]) -> str:
    """Return a spelling in mixed case if there is one."""
    return max(sorted(spellings), key=lambda name: not (name.isupper() or name.islower()))


def _sum_cells(name: str, filters: Filters, cells: Sequence[Cell]) -> Group:
    confirmed, possible = Counter[int](), Counter[int]()  # by article
    with_flags = [cell for cell in cells if cell.flags]
    for cell in with_flags:
        confirmed[cell.article_id] += cell.confirmed
        possible[cell.article_id] += cell.flags - cell.dismissed
    rate = None
    if paragraphs := sum(cell.paragraphs for cell in cells):
        low, high = compute_clustered_interval(confirmed.values(), paragraphs)
        _, ceiling = compute_clustered_interval(possible.values(), paragraphs)
        shares = (confirmed.total() / paragraphs, low, high, max(high, ceiling))
        rate = PerThousand(*(1000 * share for share in shares))
    unsure = sum(cell.unsure for cell in with_flags)
    deleted = sum(cell.flags for cell in with_flags if cell.is_deleted)
    return Group(
        name,
        filters,
        articles=len({cell.article_id for cell in cells}),
        paragraphs=paragraphs,
        not_scored=sum(cell.not_scored for cell in cells),
        confirmed=confirmed.total(),
        dismissed=sum(cell.dismissed for cell in with_flags),
        unsure=unsure,
        waiting=possible.total() - confirmed.total() - unsure - deleted,
        deleted=deleted,
        misses=sum(cell.misses for cell in cells),
        rate=rate,
    )
