"""The button that runs `pcl learn`, and the page that follows the run."""

import logging
import time

from fastapi import APIRouter, BackgroundTasks, Request, Response

from pcl.records.errors import PclError
from pcl.services.versions.learning_progress import read_learning_progress
from pcl.services.workspace import Workspace
from pcl.web.desk import TheDesk
from pcl.web.pages import redirect, render

log = logging.getLogger(__name__)

router = APIRouter()

_SECONDS_TO_START = 60  # a run is recorded only once its libraries are imported


@router.post("/learning")
def start_learning(desk: TheDesk, background: BackgroundTasks) -> Response:
    """Learn after the response is sent, because a proxy may not wait for a minute."""
    last_run = read_learning_progress(desk.workspace).last_run
    if last_run and last_run.outcome == "running":
        return redirect("/learning")
    background.add_task(_learn, desk.workspace)
    return redirect("/learning", f"pressed={time.time():.3f}")


@router.get("/learning")
def show_learning(request: Request, desk: TheDesk, pressed: float = 0) -> Response:
    """Show the progress, and reload until the run has ended. `pressed` is when the button was pressed."""
    learning = read_learning_progress(desk.workspace)
    started = learning.last_run.started_at.timestamp() if learning.last_run else 0
    is_starting = started < pressed and time.time() < pressed + _SECONDS_TO_START
    is_running = is_starting or bool(learning.last_run and learning.last_run.outcome == "running")
    response = render(request, "learning_page.html", learning=learning, is_starting=is_starting)
    if is_running:
        response.headers["Refresh"] = "3"
    return response


def _learn(workspace: Workspace) -> None:
    from pcl.services.training.learning.learn import learn_from_decisions  # PyTorch is slow to import

    try:
        log.info("%s", learn_from_decisions(workspace))
    except PclError as error:  # the page shows it too, from the record of the run
        log.error("Learning failed: %s", error)
