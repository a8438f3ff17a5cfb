"""The plain values that pass between the layers."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple

from pcl.tags import Source, Tag

CATEGORIES = (
    "unbalanced_power_relations",
    "shallow_solution",
    "presupposition",
    "authority_voice",
    "metaphor",
    "compassion",
    "the_poorer_the_merrier",
)

Split = Literal["train", "holdout"]
Stage = Literal["screen", "ensemble"]


@dataclass(frozen=True, slots=True)
class Span:
    """The words `text[start:end]` show one category of patronizing language."""

    start: int
    end: int
    category: str


@dataclass(frozen=True, slots=True)
class Label:
    """A labelled paragraph. `grade` runs from 0 to 4; yes and no count as 4 and 0.

    `categories` is None where nobody looked for them, and `split` where the data set has no split of its own.
    """

    key: str
    article: str
    text: str
    grade: int
    community: str | None = None
    categories: tuple[str, ...] | None = None
    spans: tuple[Span, ...] = ()
    split: Split | None = None

    @property
    def positive(self) -> bool:
        return self.grade >= 2


@dataclass(frozen=True)
class Document:
    """A text as stored, and its tags as offsets into it."""

    text: str
    tags: Mapping[Source, Sequence[Tag]] = field(default_factory=dict)


class Highlight(NamedTuple):
    """The words `text[start:end]`, counted in code points."""

    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Score:
    """A model's verdict on one text.

    `probability` is calibrated. `uncertainty` is its standard deviation over ensemble members and dropout
    rounds, and None where there is only one of those or the screen decided. A text that could not be scored
    has only a `not_scored_reason`.

    A flag also says why, as far as the model's labels taught it: its `categories`, the most likely first, and
    its `highlights`, as offsets into the text. `quoted` says whether those words lie inside a quotation.
    """

    probability: float | None = None
    uncertainty: float | None = None
    flagged: bool | None = None
    not_scored_reason: str | None = None
    stage: Stage | None = None
    categories: tuple[str, ...] = ()
    highlights: tuple[Highlight, ...] = ()
    quoted: bool | None = None
    communities: tuple[str, ...] = ()
    spot_check: bool = False  # the screen cleared it, and the ensemble read it anyway

    def as_row(self) -> dict[str, Any]:
        """As it is stored. The communities are stored with the paragraph."""
        return {
            "probability": self.probability,
            "uncertainty": self.uncertainty,
            "flagged": self.flagged,
            "not_scored_reason": self.not_scored_reason,
            "stage": self.stage,
            "categories": ",".join(self.categories) or None,
            "highlights": json.dumps(self.highlights) if self.highlights else None,
            "quoted": self.quoted,
            "spot_check": self.spot_check,
        }


@dataclass(frozen=True, slots=True)
class Goal:
    """What an editor asks of a threshold."""

    kind: Literal["best-f1", "precision", "recall", "flags-a-day"] = "best-f1"
    value: float = 0.0

    def __str__(self) -> str:
        if self.kind == "flags-a-day":
            return f"about {self.value:g} flags a day"
        return "best F1" if self.kind == "best-f1" else f"{self.kind} at least {self.value:g}"


@dataclass(frozen=True, slots=True)
class Filters:
    """Which paragraphs to list. Every bound is inclusive."""

    since: datetime | None = None
    until: datetime | None = None
    source: str | None = None
    community: str | None = None
    min_probability: float | None = None
    max_probability: float | None = None
    min_uncertainty: float | None = None
    max_uncertainty: float | None = None
    text: str | None = None
