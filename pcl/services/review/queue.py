"""Handing each moderator their next paragraph: a flag or, now and then, one to judge blind."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

from pcl.db import Connection
from pcl.db.review import queue
from pcl.db.review.queue import Lane
from pcl.db.review.queue import Order as Order
from pcl.records.filters import Filters
from pcl.services.review import audit
from pcl.services.review.decisions import Rules, shown
from pcl.services.review.paragraphs import Passage, passage, stored
from pcl.services.workspace import Workspace
from pcl.text.words import digest

DEFAULT_ORDER: Order = "uncertainty"
COUNT_UP_TO = 100


@dataclass(frozen=True)
class Asked:
    order: Order = DEFAULT_ORDER
    filters: Filters = field(default_factory=Filters)
    blind_only: bool = False


@dataclass(frozen=True)
class Item:
    passage: Passage
    waiting: int  # flags that pass the filters, counted up to COUNT_UP_TO


@dataclass(frozen=True)
class Empty:
    """Why flags that pass the filters may be left all the same."""

    held_by_others: int
    skipped: int


def next_item(
    workspace: Workspace, moderator: str, asked: Asked | None = None, rules: Rules | None = None
) -> Item | Empty:
    """Claim a paragraph. Asking again gives the same one, and renews the claim, until it is decided."""
    asked, rules = asked or Asked(), rules or Rules()
    key = digest(repr(asked))
    with workspace.db.write() as connection:
        choice = _kept(connection, moderator, key) or _chosen(connection, moderator, asked, rules)
        if choice:
            paragraph_id, lane = choice
            row = stored(connection, paragraph_id)
            until = datetime.now(UTC) + rules.hold
            queue.claim(connection, moderator, paragraph_id, lane, key, shown(row), until)
        else:
            queue.release(connection, moderator)
    with workspace.db.read() as connection:
        if choice:
            waiting = queue.count_waiting(connection, asked.filters, COUNT_UP_TO)
            return Item(passage(connection, row, blind=lane != "queue"), waiting)
        return Empty(
            queue.count_held(connection, moderator, asked.filters),
            queue.count_skipped(connection, moderator, asked.filters),
        )


def bring_back(workspace: Workspace, moderator: str) -> None:
    """Put what this moderator skipped in their queue again."""
    with workspace.db.write() as connection:
        queue.unskip(connection, moderator)


def release(workspace: Workspace, moderator: str) -> None:
    with workspace.db.write() as connection:
        queue.release(connection, moderator)


def _kept(connection: Connection, moderator: str, key: str) -> tuple[int, Lane] | None:
    held = queue.claim_of(connection, moderator)
    if (
        held
        and held.asked in (None, key)
        and queue.is_open(connection, moderator, held.paragraph_id, held.via)
    ):
        return held.paragraph_id, held.via
    return None


def _chosen(connection: Connection, moderator: str, asked: Asked, rules: Rules) -> tuple[int, Lane] | None:
    """Blind items are mixed in among flags, so that a queue without flags is empty."""
    flag = None if asked.blind_only else queue.next_flag(connection, moderator, asked.order, asked.filters)
    if flag is None and not asked.blind_only:
        return None
    luck = rules.rng.random()
    # Second reviews are offered twice as often as they arise, so that none waits long.
    if luck > 1 - 2 * rules.second_share and (second := queue.next_second(connection, moderator)):
        return second, "second"
    if (flag is None or luck < rules.audit_share) and (drawn := audit.draw(connection, moderator, rules.rng)):
        return drawn, "audit"
    return None if flag is None else (flag, "queue")
