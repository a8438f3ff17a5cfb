"""The searchable list, one paragraph with its history, and the box for drafts."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Form, Query, Request, Response

from pcl.records.errors import InputError, ModelError, SourceUnavailableError
from pcl.services.review import decisions, paragraphs
from pcl.services.review.paragraphs import Search
from pcl.web.desk import Chosen, Id, Moderator, TheDesk
from pcl.web.pages import redirect, render
from pcl.web.queue import DecisionForm

router = APIRouter()

PAGE_SIZE = 25


def _search(
    filters: Chosen,
    show: Literal["flags", "all"] = "flags",
    status: Literal["", "unreviewed", "confirmed", "dismissed", "unsure"] = "",
) -> Search:
    return Search(filters, show == "flags", status or None)


Wanted = Annotated[Search, Depends(_search)]


@router.get("/flags")
def flags(
    request: Request, desk: TheDesk, wanted: Wanted, page: Annotated[int, Query(ge=1, le=100_000)] = 1
) -> Response:
    offset = (page - 1) * PAGE_SIZE
    found = paragraphs.find(desk.workspace, wanted, offset, PAGE_SIZE)
    return render(
        request,
        "flags.html",
        found=found,
        scores=[paragraphs.score_of(row) for row in found.rows],
        wanted=wanted,
        page=page,
        offset=offset,
        sources=paragraphs.recent_sources(desk.workspace),
    )


@router.get("/paragraphs/{paragraph_id}")
def paragraph(request: Request, desk: TheDesk, paragraph_id: Id) -> Response:
    passage, history = paragraphs.open_paragraph(desk.workspace, paragraph_id)
    return render(request, "paragraph.html", passage=passage, history=history)


@router.get("/paragraphs/{paragraph_id}/tags")
def tags(request: Request, desk: TheDesk, paragraph_id: Id) -> Response:
    return render(
        request,
        "tags.html",
        found={each: desk.assistant.words(paragraph_id, each) for each in ("entities", "sentiment")},
    )


@router.post("/paragraphs/decide")
def decide(desk: TheDesk, moderator: Moderator, form: Annotated[DecisionForm, Form()]) -> Response:
    decisions.decide(desk.workspace, moderator, form.decision(), "list", desk.rules)
    return redirect(f"/paragraphs/{form.paragraph_id}")


@router.post("/paragraphs/undo/{decision_id}")
def undo(desk: TheDesk, moderator: Moderator, decision_id: Id) -> Response:
    undone = decisions.undo(desk.workspace, moderator, decision_id).decision
    return redirect(f"/paragraphs/{undone['paragraph_id']}")


@router.get("/check")
def draft_box(request: Request) -> Response:
    return render(request, "check.html", draft="", results=[], failure=None)


@router.post("/check")
def check(request: Request, desk: TheDesk, draft: Annotated[str, Form()] = "") -> Response:
    """A failure is shown beside the draft, so that nothing typed is lost."""
    try:
        results = desk.assistant.check(draft)
    except (InputError, ModelError, SourceUnavailableError) as error:
        status = 400 if isinstance(error, InputError) else 503
        return render(request, "check.html", status, draft=draft, results=[], failure=str(error))
    return render(request, "check.html", draft=draft, results=results, failure=None)
