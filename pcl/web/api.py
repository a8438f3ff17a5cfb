"""The JSON API, through which a CMS reads flags and posts decisions."""

from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from pcl.db.search import Search
from pcl.services.flags.listing import explain_no_match
from pcl.services.review import decisions, paragraphs
from pcl.services.review.paragraphs import Row
from pcl.web import schemas
from pcl.web.desk import (
    MAX_ID,
    WITH_COMMUNITIES,
    CleanText,
    Id,
    Moderator,
    OriginFilters,
    QueryFilters,
    TheDesk,
    describe_query,
)


def make_router() -> APIRouter:
    """Return a router for API requests."""
    return APIRouter(
        prefix="/api",
        dependencies=[WITH_COMMUNITIES],
        responses={"4XX": {"model": schemas.Failure, "description": "The request was refused."}},
        generate_unique_id_function=lambda route: route.name,
    )


router = make_router()

After = Annotated[int, Query(ge=0, le=MAX_ID, description="Only rows with a higher id.")]
Limit = Annotated[int, Query(ge=1, le=1000, description="Rows on a page, up to 1,000.")]


@router.get("/flags", response_model=schemas.Paragraphs, response_description="One page of results.")
def list_flags(
    desk: TheDesk,
    filters: QueryFilters,
    status: Annotated[schemas.Status | None, Query(description="With this review status.")] = None,
    url: Annotated[CleanText, describe_query("From the article with exactly this URL.")] = "",
    unflagged: Annotated[bool, Query(description="Also list paragraphs that are not flagged.")] = False,
    after: After = 0,
    limit: Limit = 100,
) -> Any:
    """List the current flagged paragraphs, in the order they were stored."""
    criteria = Search(filters, not unflagged, status, url or None)
    rows = paragraphs.find_after(desk.workspace, criteria, after, limit + 1)
    warnings = [] if rows else explain_no_match(desk.workspace, filters)
    return _build_page(rows, "paragraph_id", limit) | {"warnings": warnings}


@router.get(
    "/paragraphs/{paragraph_id}", response_model=schemas.Paragraph, response_description="The paragraph."
)
def get_paragraph(desk: TheDesk, paragraph_id: Id) -> Any:
    """Return any paragraph, even one that an edit has replaced."""
    return paragraphs.get_paragraph(desk.workspace, paragraph_id)


@router.post(
    "/decisions",
    response_model=schemas.Outcome,
    status_code=201,
    response_description="The decision was logged, and it stands (is in effect).",
    responses={
        200: {"model": schemas.Outcome, "description": "You sent this decision before, and it stands."},
        409: {
            "model": schemas.Outcome,
            "description": "The decision was logged, but another decision stands.",
        },
    },
)
def post_decision(desk: TheDesk, client: Moderator, new: schemas.NewDecision, response: Response) -> Any:
    """Record a decision on any paragraph, as the token's account. The request is safe to repeat."""
    outcome = decisions.record_decision(desk.workspace, client, new.to_decision(), "api", desk.rules)
    response.status_code = 409 if not outcome.stands else 200 if outcome.repeated else 201
    return asdict(outcome)


@router.post(
    "/decisions/{decision_id}/undo", response_model=schemas.Outcome, response_description="Withdrawn."
)
def undo_decision(desk: TheDesk, client: Moderator, decision_id: Id) -> Any:
    """Withdraw one of your own decisions, and the training label that it gave."""
    return asdict(decisions.undo_decision(desk.workspace, client, decision_id))


@router.get("/decisions", response_model=schemas.Decisions, response_description="One page of results.")
def list_decisions(desk: TheDesk, filters: OriginFilters, after: After = 0, limit: Limit = 100) -> Any:
    """List the decision log, oldest first. To poll it, pass the last id that you saw as `after`."""
    rows = list(decisions.list_decisions(desk.workspace, filters, after, limit + 1))
    warnings = [] if rows else explain_no_match(desk.workspace, filters)
    return _build_page(rows, "decision_id", limit) | {"warnings": warnings}


def _build_page(rows: list[Row], key: str, limit: int) -> dict[str, Any]:
    return {"items": rows[:limit], "next_after": rows[limit - 1][key] if len(rows) > limit else None}
