"""Recording and withdrawing moderators' decisions. Those that stand are labels."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from pcl.db import Connection
from pcl.db.review import decisions, queue
from pcl.db.review.decisions import Entry
from pcl.records.errors import InputError
from pcl.records.labels import CATEGORIES
from pcl.services.labels.datasets import settle_side
from pcl.services.review.paragraphs import NotFoundError, Row, stored
from pcl.services.workspace import Workspace
from pcl.text.words import fingerprint

COLUMNS = decisions.COLUMNS
MAX_NOTE_CHARACTERS = 2000

Verdict = Literal["confirmed", "dismissed", "unsure", "skipped"]

_SCORE = ("model_version", "probability", "uncertainty", "threshold", "flagged")
_SECOND_REVIEW_WITHIN = timedelta(days=14)
_RECENT = timedelta(hours=12)


class NotYoursError(InputError):
    """The decision is another moderator's."""


@dataclass(frozen=True)
class Rules:
    """How long a claim lasts, and how much is checked blind."""

    hold: timedelta = timedelta(minutes=10)
    audit_share: float = 0.1
    second_share: float = 0.1
    rng: random.Random = field(default_factory=random.Random)


@dataclass(frozen=True)
class Decision:
    """`categories` are those that the moderator chose. Only with `overrule` does it replace another."""

    paragraph_id: int
    verdict: Verdict
    categories: Sequence[str] = ()
    note: str = ""
    overrule: bool = False


@dataclass(frozen=True)
class Outcome:
    """A row of the log, and the row that stands for its text: the same one, another or none."""

    decision: Row
    standing: Row | None
    repeated: bool = False

    @property
    def stands(self) -> bool:
        return bool(self.decision["state"] == "stands")


def decide(
    workspace: Workspace,
    moderator: str,
    decision: Decision,
    via: Literal["queue", "list", "api"] = "queue",
    rules: Rules | None = None,
) -> Outcome:
    """Every decision is logged, however late. Sent twice, it is logged once."""
    rules, said = rules or Rules(), _said(decision)
    with workspace.db.write() as connection:
        row = stored(connection, decision.paragraph_id)
        text = (row["article_id"], row["digest"])
        circumstances = {"via": via} | shown(row)
        held = queue.claim_of(connection, moderator)
        if via == "queue" and held and held.paragraph_id == decision.paragraph_id:
            circumstances = {"via": held.via} | held.score
            queue.release(connection, moderator)

        opinions = decisions.opinions(connection, *text)
        standing = _standing(opinions)
        comparable = [standing] if decision.overrule and standing else opinions
        for earlier in comparable:
            if earlier.moderator == moderator and all(getattr(earlier, key) == said[key] for key in said):
                return _outcome(connection, earlier.id, text, repeated=True)

        if decision.verdict == "skipped":
            queue.skip(connection, moderator, decision.paragraph_id)
        else:
            settle_side(connection, row["article_id"], row["url"] or row["article_key"], row["text"])
        definite = decision.verdict in ("confirmed", "dismissed")
        sampled = definite and rules.rng.random() < rules.second_share
        logged = decisions.append(
            connection,
            **_subject(row),
            **said,
            **circumstances,
            moderator=moderator,
            follows=standing and standing.id,
            overrules=decision.overrule and standing is not None,
            second_until=datetime.now(UTC) + _SECOND_REVIEW_WITHIN if sampled else None,
        )
        _settle(connection, *text)
        return _outcome(connection, logged, text)


def undo(workspace: Workspace, moderator: str, decision_id: int, rules: Rules | None = None) -> Outcome:
    """Withdraw a decision and its label. With `rules`, one from the queue is its moderator's next item."""
    with workspace.db.write() as connection:
        made = decisions.one(connection, decision_id)
        if made is None or made["verdict"] == "undo":
            raise NotFoundError(f"There is no decision {decision_id}.")
        if made["moderator"] != moderator:
            raise NotYoursError(f"Only {made['moderator']} can undo this decision. You can overrule it.")
        row = stored(connection, made["paragraph_id"])
        text = (row["article_id"], row["digest"])
        if decisions.in_force(connection, decision_id) is None:
            return _outcome(connection, decision_id, text, repeated=True)

        same = {name: made[name] for name in ("moderator", "via", *_SCORE)}
        decisions.append(connection, **_subject(row), **same, verdict="undo", undoes=decision_id)
        queue.unskip(connection, moderator, row["paragraph_id"])
        _settle(connection, *text)
        lane = made["via"]
        from_queue = lane in ("queue", "audit", "second")
        if rules and from_queue and queue.is_open(connection, moderator, row["paragraph_id"], lane):
            until = datetime.now(UTC) + rules.hold
            queue.claim(connection, moderator, row["paragraph_id"], lane, None, shown(row), until)
        return _outcome(connection, decision_id, text)


def latest(workspace: Workspace, moderator: str) -> Outcome | None:
    """What this moderator's undo would withdraw."""
    with workspace.db.read() as connection:
        entry = decisions.latest_by(connection, moderator)
        if entry is None or entry.decided_at < datetime.now(UTC) - _RECENT:
            return None
        return _outcome(connection, entry.id, (entry.article_id, entry.digest))


def list_decisions(workspace: Workspace, after: int = 0, limit: int | None = None) -> Iterator[Row]:
    with workspace.db.read() as connection:
        yield from decisions.log(connection, after, limit)


def shown(row: Row) -> dict[str, Any]:
    """The part of a score that the log keeps."""
    return {name: row[name] for name in _SCORE}


def _said(decision: Decision) -> dict[str, Any]:
    if unknown := set(decision.categories) - set(CATEGORIES):
        raise InputError(f"{min(unknown)[:40]!r} is not a category; use {', '.join(CATEGORIES)}.")
    note = decision.note.replace("\x00", "").replace("\r\n", "\n").strip()
    if len(note) > MAX_NOTE_CHARACTERS:
        raise InputError(f"A note may have up to {MAX_NOTE_CHARACTERS:,} characters.")
    chosen = decision.categories if decision.verdict == "confirmed" else ()
    categories = ",".join(name for name in CATEGORIES if name in chosen)
    return {"verdict": decision.verdict, "categories": categories or None, "note": note or None}


def _subject(row: Row) -> dict[str, Any]:
    subject = {name: row[name] for name in ("paragraph_id", "article_id", "digest", "text")}
    return subject | {"fingerprint": fingerprint(row["text"])}


def _standing(opinions: Sequence[Entry]) -> Entry | None:
    """The first, unless it was overruled, or was unsure and somebody has since made up their mind."""
    standing = None
    for each in opinions:
        if standing is None or each.overrules or (standing.verdict == "unsure" != each.verdict):
            standing = each
    return standing


def _settle(connection: Connection, article_id: int, digest: str) -> None:
    opinions = decisions.opinions(connection, article_id, digest)
    standing = _standing(opinions)
    checked = any(each.via == "second" for each in opinions)
    second_until = standing.second_until if standing and not checked else None
    decisions.let_stand(connection, article_id, digest, standing, second_until)


def _outcome(
    connection: Connection, decision_id: int, text: tuple[int, str], *, repeated: bool = False
) -> Outcome:
    history = decisions.history(connection, *text)
    decision = next(each for each in history if each["decision_id"] == decision_id)
    return Outcome(decision, next((each for each in history if each["state"] == "stands"), None), repeated)
