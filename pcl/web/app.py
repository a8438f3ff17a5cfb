"""Build the FastAPI application."""

from collections.abc import Collection
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from pcl.records.errors import PclError
from pcl.services.review.decisions import Rules
from pcl.services.review.desk_models import DeskModels
from pcl.services.workspace import Workspace
from pcl.web import api, browse, queue, reference
from pcl.web.communities import CommunityUpdater
from pcl.web.desk import WITH_COMMUNITIES, Desk
from pcl.web.editors import articles, downloads, learning, overview
from pcl.web.errors import respond_to_error
from pcl.web.monitoring import add_monitoring, post_alerts_while_serving
from pcl.web.parameters import WITH_KNOWN_PARAMETERS
from pcl.web.security import sign_in
from pcl.web.security.access import WITH_PERMISSION
from pcl.web.security.guard import Guard
from pcl.web.writers import check

MAX_REQUEST_BYTES = 1024 * 1024


def create_app(workspace: Workspace, rules: Rules, local_name: str, names: Collection[str] = ()) -> FastAPI:
    """Build the application.

    `names` are the host names by which other machines reach the desk. If there are any, everyone must sign
    in. Otherwise decisions are logged under `local_name` until an account exists.
    """
    app = FastAPI(
        title="pcl review desk",
        version=version("pcl-moderation"),
        description="Read flags and post moderators' decisions.",
        dependencies=[WITH_PERMISSION, WITH_KNOWN_PARAMETERS],
        lifespan=post_alerts_while_serving,
        docs_url=None,
        redoc_url=None,
        max_body_size=MAX_REQUEST_BYTES,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.desk = Desk(
        workspace, rules, DeskModels(workspace), CommunityUpdater(workspace), None if names else local_name
    )
    add_monitoring(app, workspace)
    app.add_middleware(Guard, names=names)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    app.include_router(api.router)
    app.include_router(check.api_router)
    app.include_router(sign_in.router, include_in_schema=False)
    for pages in (queue, browse, check, reference, downloads, articles, overview, learning):
        app.include_router(pages.router, include_in_schema=False, dependencies=[WITH_COMMUNITIES])
    for kind in (PclError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, respond_to_error)
    return app
