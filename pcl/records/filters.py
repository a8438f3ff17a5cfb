"""The filters that users put on lists of paragraphs."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, get_args

# The parts of an article that a paragraph can be. A standfirst is the introduction under the headline.
Kind = Literal["headline", "standfirst", "caption", "body"]
KINDS: tuple[Kind, ...] = get_args(Kind)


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
    kind: Kind | None = None
    author: str | None = None
    section: str | None = None
