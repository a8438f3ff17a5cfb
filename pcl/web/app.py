"""Build the FastAPI application, and turn errors into responses."""

import logging
from collections.abc import Collection
from importlib.metadata import version
from pathlib import Path
from urllib.parse import urlencode

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from pcl.records.errors import DatabaseError, InputError, PclError
from pcl.services.review.decisions import NotYoursError, Rules
from pcl.services.review.draft_check import DeskModels
from pcl.services.review.paragraphs import NotFoundError
from pcl.services.workspace import Workspace
from pcl.web import api, browse, queue, reports, sign_in
from pcl.web.communities import CommunityUpdater
from pcl.web.desk import SIGNED_IN, WITH_COMMUNITIES, Desk
from pcl.web.editors import articles, overview
from pcl.web.guard import Guard
from pcl.web.pages import redirect, render

log = logging.getLogger(__name__)

MAX_REQUEST_BYTES = 1024 * 1024

_STATUS = {NotFoundError: 404, NotYoursError: 403, InputError: 400}


def create_app(workspace: Workspace, rules: Rules, local_name: str, names: Collection[str] = ()) -> FastAPI:
    """Build the application.

    `names` are the host names by which other machines reach the desk. If there are any, everyone must sign
    in. Otherwise decisions are logged under `local_name` until an account exists.
    """
    app = FastAPI(
        title="pcl review desk",
        version=version("pcl-moderation"),
        description="Read flags and post moderators' decisions.",
        docs_url=None,
        redoc_url=None,
        max_body_size=MAX_REQUEST_BYTES,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.desk = Desk(
        workspace, rules, DeskModels(workspace), CommunityUpdater(workspace), None if names else local_name
    )
    app.add_middleware(Guard, names=names)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    app.include_router(api.router)
    app.include_router(sign_in.router, include_in_schema=False)
    for pages in (queue, browse, reports, articles, overview):
        app.include_router(pages.router, include_in_schema=False, dependencies=[SIGNED_IN, WITH_COMMUNITIES])
    for kind in (PclError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _respond_to_error)
    return app


def _respond_to_error(request: Request, error: Exception) -> Response:
    headers = None
    match error:
        case HTTPException():
            status, message, headers = error.status_code, error.detail, error.headers
        case RequestValidationError():
            faults = (f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors()[:5])
            status, message = 422, "; ".join(faults).encode(errors="replace").decode()
        case DatabaseError():
            log.error("%s", error)
            status, message = 503, "The database failed. Try again; the desk's log gives the cause."
        case _:
            status = next((code for kind, code in _STATUS.items() if isinstance(error, kind)), 503)
            message = str(error)
    if request.url.path.startswith("/api/"):
        return JSONResponse({"detail": message}, status, headers)
    if status == 401:
        return_to = f"{request.url.path}?{request.url.query}".rstrip("?") if request.method == "GET" else "/"
        return redirect("/sign-in", urlencode({"next": return_to}))
    return render(request, "error.html", status, message=message)
