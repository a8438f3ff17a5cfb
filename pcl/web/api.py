"""The JSON API, for a CMS."""

from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from pcl.services.review import decisions, paragraphs
from pcl.services.review.paragraphs import Row, Search
from pcl.web import schemas
from pcl.web.desk import MAX_ID, WITH_TOKEN, Chosen, Client, Id, TheDesk, Typed, words

router = APIRouter(
    prefix="/api",
    dependencies=[WITH_TOKEN],
    responses={"4XX": {"model": schemas.Failure, "description": "The request was refused."}},
    generate_unique_id_function=lambda route: route.name,
)

After = Annotated[int, Query(ge=0, le=MAX_ID, description="Only rows with a higher id.")]
Limit = Annotated[int, Query(ge=1, le=1000, description="Rows on a page, up to 1,000.")]


@router.get("/flags", response_model=schemas.Paragraphs, response_description="A page.")
def list_flags(
    desk: TheDesk,
    filters: Chosen,
    status: Annotated[schemas.Status | None, Query(description="With this review status.")] = None,
    url: Annotated[Typed, words("From the article with exactly this address.")] = "",
    unflagged: Annotated[bool, Query(description="Also list paragraphs that are not flagged.")] = False,
    after: After = 0,
    limit: Limit = 100,
) -> Any:
    """Current flagged paragraphs, in the order they were stored."""
    wanted = Search(filters, not unflagged, status, url or None)
    return _page(paragraphs.find_after(desk.workspace, wanted, after, limit + 1), "paragraph_id", limit)


@router.get("/paragraphs/{paragraph_id}", response_model=schemas.Paragraph, response_description="Found.")
def get_paragraph(desk: TheDesk, paragraph_id: Id) -> Any:
    """Any paragraph, even one that an edit has replaced."""
    return paragraphs.get_paragraph(desk.workspace, paragraph_id)


@router.post(
    "/decisions",
    response_model=schemas.Outcome,
    status_code=201,
    response_description="It was logged, and it stands.",
    responses={
        200: {"model": schemas.Outcome, "description": "You had sent it before, and it stands."},
        409: {"model": schemas.Outcome, "description": "It is in the log, but another decision stands."},
    },
)
def post_decision(desk: TheDesk, client: Client, new: schemas.NewDecision, response: Response) -> Any:
    """Decide on any paragraph, in the name of the token's account. It is safe to send twice."""
    outcome = decisions.decide(desk.workspace, client, decisions.Decision(**dict(new)), "api", desk.rules)
    response.status_code = 409 if not outcome.stands else 200 if outcome.repeated else 201
    return asdict(outcome)


@router.post(
    "/decisions/{decision_id}/undo", response_model=schemas.Outcome, response_description="Withdrawn."
)
def undo_decision(desk: TheDesk, client: Client, decision_id: Id) -> Any:
    """Withdraw one of your own decisions, and with it its label."""
    return asdict(decisions.undo(desk.workspace, client, decision_id))


@router.get("/decisions", response_model=schemas.Decisions, response_description="A page.")
def list_decisions(desk: TheDesk, after: After = 0, limit: Limit = 100) -> Any:
    """The log, oldest first. To follow it, pass the last id that you saw as `after`."""
    return _page(list(decisions.list_decisions(desk.workspace, after, limit + 1)), "decision_id", limit)


def _page(rows: list[Row], key: str, limit: int) -> dict[str, Any]:
    return {"items": rows[:limit], "next_after": rows[limit - 1][key] if len(rows) > limit else None}
