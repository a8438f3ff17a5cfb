"""Turn errors into responses: JSON for the API, and pages that keep what a form had sent."""

import logging
from typing import Any
from urllib.parse import urlencode

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from pcl.records.errors import DatabaseError, InputError
from pcl.services.review.decisions import NotYoursError
from pcl.services.review.paragraphs import NotFoundError
from pcl.web.pages import redirect, render
from pcl.web.security import sign_in
from pcl.web.security.routes import is_for_programs

log = logging.getLogger(__name__)

_STATUS = {NotFoundError: 404, NotYoursError: 403, InputError: 400}


async def respond_to_error(request: Request, error: Exception) -> Response:
    headers = None
    match error:
        case HTTPException():
            status, message, headers = error.status_code, error.detail, error.headers
        case RequestValidationError():
            faults = map(_describe_fault, error.errors()[:5])
            status, message = 422, " ".join(faults).encode(errors="replace").decode()
        case DatabaseError():
            log.error("%s", error)
            status, message = 503, "The database failed. Try again; the desk's log gives the cause."
        case _:
            status = next((code for kind, code in _STATUS.items() if isinstance(error, kind)), 503)
            message = str(error)
    if is_for_programs(request.url.path):
        return JSONResponse({"detail": message}, status, headers)

    if (status, request.url.path) == (403, "/"):  # a writer's first page
        return redirect("/check")

    fields = await sign_in.read_other_fields(request)
    if status != 401:
        return render(request, "error.html", status, message=message, note=dict(fields).get("note"))
    if request.url.path == "/sign-out":
        return redirect("/sign-in")
    return_to = f"{request.url.path}?{request.url.query}".rstrip("?")
    if request.method == "POST":
        return sign_in.render_form(request, 401, return_to, held=fields)
    return redirect("/sign-in", urlencode({"next": return_to}))


def _describe_fault(fault: dict[str, Any]) -> str:
    """Return a sentence for one of Pydantic's validation errors."""
    place, *path = fault["loc"]
    if fault["type"] == "json_invalid":
        return f"The body is not valid JSON, at character {path[0]}: {fault['ctx']['error']}."
    if place == "body" and not path:
        return "The body must be a JSON object, sent with the header `Content-Type: application/json`."
    name = next((part for part in reversed(path) if isinstance(part, str)), place)[:40]
    if fault["type"] == "missing":
        return f"`{name}` is required."
    if fault["type"] == "extra_forbidden":
        return f"There is no field `{name}`."
    subject, _, rest = fault["msg"].partition(" should ")
    return f"`{name}` should {rest}." if rest and " " not in subject else f"`{name}`: {fault['msg']}."
