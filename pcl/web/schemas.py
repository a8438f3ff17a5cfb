"""What the API takes and gives."""

import json
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from pcl.records.labels import CATEGORIES
from pcl.services.review.decisions import MAX_NOTE_CHARACTERS
from pcl.services.review.paragraphs import names
from pcl.web.desk import MAX_ID

Status = Literal["unreviewed", "confirmed", "dismissed", "unsure"]


def _parsed(stored: Any) -> Any:
    return json.loads(stored or "[]")


Names = Annotated[list[str], BeforeValidator(names)]


class Paragraph(BaseModel):
    paragraph_id: int
    article_id: int
    row_id: str | None = Field(description="The `id` that it was ingested with.")
    source: str | None
    url: str | None
    title: str | None
    published_at: datetime | None
    position: int = Field(description="Within its article, from 0.")
    text: str
    communities: Names
    probability: float | None = Field(description="Calibrated. Null where there is no score.")
    uncertainty: float | None = Field(description="The probability's standard deviation.")
    threshold: float | None
    flagged: bool | None
    not_scored_reason: str | None
    categories: Names = Field(description="The model's, the most likely first.")
    highlights: Annotated[list[list[int]], BeforeValidator(_parsed)] = Field(
        description="Pairs of start and end in `text`, counted in Unicode code points."
    )
    quoted: bool | None = Field(description="Whether the highlighted words lie in a quotation.")
    model_version: str | None
    scored_at: datetime | None
    review_status: Status
    superseded_at: datetime | None = Field(None, description="When an edit replaced it.")


class Paragraphs(BaseModel):
    items: list[Paragraph]
    next_after: int | None = Field(description="Pass it as `after` for the next page. Null on the last.")


class NewDecision(BaseModel):
    model_config = ConfigDict(extra="forbid")

    paragraph_id: int = Field(ge=1, le=MAX_ID, strict=True)
    verdict: Literal["confirmed", "dismissed", "unsure"] = Field(
        description="`confirmed`: it is patronizing."
    )
    categories: list[str] = Field([], description=f"With `confirmed`, any of: {', '.join(CATEGORIES)}.")
    note: str = Field("", max_length=MAX_NOTE_CHARACTERS)
    overrule: bool = Field(False, description="Replace the decision that stands, if there is one.")


class Decision(BaseModel):
    decision_id: int
    decided_at: datetime
    moderator: str
    verdict: Literal["confirmed", "dismissed", "unsure", "skipped", "undo"]
    state: Literal["stands", "noted", "withdrawn"] = Field(description="One decision stands for each text.")
    via: Literal["queue", "audit", "second", "list", "api"]
    categories: Names = Field(description="Those that the moderator chose.")
    note: str | None
    paragraph_id: int
    url: str | None
    text: str = Field(description="As it was judged.")
    model_version: str | None = Field(description="This and the next four are as they were at the time.")
    probability: float | None
    uncertainty: float | None
    threshold: float | None
    flagged: bool | None
    follows: int | None = Field(description="The decision that stood when this one was made.")
    overrules: bool
    undoes: int | None = Field(description="For an `undo`, the decision that it withdrew.")


class Decisions(BaseModel):
    items: list[Decision]
    next_after: int | None = Field(description="Pass it as `after` for the next page. Null on the last.")


class Outcome(BaseModel):
    decision: Decision
    standing: Decision | None = Field(description="The decision that now stands for this text.")


class Failure(BaseModel):
    detail: str = Field(description="The cause, in words.")
