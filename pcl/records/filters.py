"""The filters that users put on lists of paragraphs."""

from dataclasses import dataclass
from datetime import datetime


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
