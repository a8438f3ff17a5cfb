"""The queue. Its forms post to an address with the page's query, and so come back to the same filters."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from pydantic import BaseModel, Field

from pcl.services.review import decisions, queue
from pcl.services.review.decisions import Decision, Verdict
from pcl.services.review.paragraphs import recent_sources
from pcl.web.desk import MAX_ID, Chosen, Id, Moderator, TheDesk
from pcl.web.pages import redirect, render

router = APIRouter()


class DecisionForm(BaseModel):
    paragraph_id: int = Field(ge=1, le=MAX_ID)
    verdict: Verdict
    categories: list[str] = []
    suggested: list[str] = []
    note: str = ""
    overrule: bool = False

    def decision(self) -> Decision:
        """Categories left as the model ticked them are its own opinion, and must not come back as labels."""
        corrected = self.categories if set(self.categories) != set(self.suggested) else []
        return Decision(self.paragraph_id, self.verdict, corrected, self.note, self.overrule)


@router.get("/")
def show(
    request: Request,
    desk: TheDesk,
    moderator: Moderator,
    filters: Chosen,
    order: queue.Order = queue.DEFAULT_ORDER,
    blind: bool = False,
) -> Response:
    found = queue.next_item(desk.workspace, moderator, queue.Asked(order, filters, blind), desk.rules)
    return render(
        request,
        "queue.html",
        item=found if isinstance(found, queue.Item) else None,
        empty=found if isinstance(found, queue.Empty) else None,
        last=decisions.latest(desk.workspace, moderator),
        sources=recent_sources(desk.workspace),
        order=order,
        blind_only=blind,
        count_up_to=queue.COUNT_UP_TO,
    )


@router.post("/decide")
def decide(
    request: Request, desk: TheDesk, moderator: Moderator, form: Annotated[DecisionForm, Form()]
) -> Response:
    decisions.decide(desk.workspace, moderator, form.decision(), "queue", desk.rules)
    return redirect("/", request.url.query)


@router.post("/undo/{decision_id}")
def undo(request: Request, desk: TheDesk, moderator: Moderator, decision_id: Id) -> Response:
    undone = decisions.undo(desk.workspace, moderator, decision_id, desk.rules).decision
    if undone["via"] == "list":
        return redirect(f"/paragraphs/{undone['paragraph_id']}")
    return redirect("/", request.url.query)


@router.post("/bring-back")
def bring_back(request: Request, desk: TheDesk, moderator: Moderator) -> Response:
    queue.bring_back(desk.workspace, moderator)
    return redirect("/", request.url.query)
