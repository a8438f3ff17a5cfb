"""The queue page. Its forms post to URLs that carry its query string, so the filters survive a decision."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from pydantic import BaseModel, Field

from pcl.db.review.queue import Order
from pcl.services.review import decisions, queue
from pcl.services.review.decisions import Decision, Verdict
from pcl.services.review.paragraphs import list_suggestions
from pcl.web.desk import MAX_ID, Id, Moderator, QueryFilters, TheDesk
from pcl.web.pages import redirect, render

router = APIRouter()


class DecisionForm(BaseModel):
    paragraph_id: int = Field(ge=1, le=MAX_ID)
    verdict: Verdict
    categories: list[str] = []
    suggested: list[str] = []
    note: str = ""
    overrule: bool = False

    def to_decision(self) -> Decision:
        """Return the decision, with categories only if the moderator changed the model's suggestion.

        Unchanged categories are the model's own predictions, and must not become its training labels.
        """
        corrected = self.categories if set(self.categories) != set(self.suggested) else None
        return Decision(self.paragraph_id, self.verdict, corrected, self.note, self.overrule)


@router.get("/")
def show_queue(
    request: Request,
    desk: TheDesk,
    moderator: Moderator,
    filters: QueryFilters,
    order: Order = queue.DEFAULT_ORDER,
    blind: bool = False,
) -> Response:
    found = queue.claim_next_item(desk.workspace, moderator, queue.Asked(order, filters, blind), desk.rules)
    return render(
        request,
        "queue.html",
        item=found if isinstance(found, queue.Item) else None,
        empty=found if isinstance(found, queue.Empty) else None,
        last=decisions.get_latest_decision(desk.workspace, moderator),
        suggestions=list_suggestions(desk.workspace),
        order=order,
        blind_only=blind,
        count_up_to=queue.COUNT_UP_TO,
    )


@router.post("/decide")
def decide(
    request: Request, desk: TheDesk, moderator: Moderator, form: Annotated[DecisionForm, Form()]
) -> Response:
    decisions.record_decision(desk.workspace, moderator, form.to_decision(), "queue", desk.rules)
    return redirect("/", request.url.query)


@router.post("/undo/{decision_id}")
def undo(request: Request, desk: TheDesk, moderator: Moderator, decision_id: Id) -> Response:
    undone = decisions.undo_decision(desk.workspace, moderator, decision_id, desk.rules).decision
    if undone["via"] == "list":
        return redirect(f"/paragraphs/{undone['paragraph_id']}")
    return redirect("/", request.url.query)


@router.post("/bring-back")
def restore_skipped(request: Request, desk: TheDesk, moderator: Moderator) -> Response:
    queue.restore_skipped(desk.workspace, moderator)
    return redirect("/", request.url.query)
