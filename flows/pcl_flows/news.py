"""From files to flags: the flow of `pcl run`, and the scheduled one."""

import logging
from collections.abc import Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from prefect import State, flow
from prefect.deployments import run_deployment
from prefect.runtime import deployment

from pcl.formats.http.addresses import Address, is_address
from pcl.services.flags.listing import count_paragraphs
from pcl.services.ingest import ingest_news as ingest
from pcl.services.ingest import watch
from pcl.services.labels.datasets import has_labels
from pcl.services.runs import NEWS, TRAINING, alone, recorded, retried
from pcl.services.versions.registry import champion
from pcl.services.workspace import Workspace, open_workspace
from pcl.text.dates import DateOrder
from pcl_flows.reports import publish
from pcl_flows.scoring import score_pending
from pcl_flows.steps import flow_workspace, skipped, step

log = logging.getLogger("pcl.flows")

# Prefect stores and shows a run's parameters, so they only name an address that holds a secret.
_addresses: ContextVar[dict[str | Path, str]] = ContextVar("addresses")


@step()
def ingest_news(paths: list[str | Path], text_column: str | None, dates: DateOrder | None) -> ingest.Ingested:
    with open_workspace() as workspace:
        return ingest.ingest(workspace, _with_secrets(paths), text_column, dates)


@step()
def ingest_watched() -> ingest.Ingested:
    with open_workspace() as workspace:
        return watch.ingest_watched(workspace)


@flow(name="pcl-run")
def run_flow(
    paths: list[str | Path],
    recipe: str | None = None,
    text_column: str | None = None,
    dates: DateOrder | None = None,
) -> ingest.Ingested:
    with flow_workspace() as workspace:
        with recorded(workspace, "ingest") as ending:
            ending.summary = ingested = ingest_news(paths, text_column, dates)
        log.info("Paragraphs: %s.", ingested)
        pending, reigning = _state(workspace)
        if not pending:
            log.info("Nothing waits for a score.")
            return ingested
        if reigning is None:
            from pcl_flows.training import train_flow  # PyTorch is slow to import

            log.info(train_flow(recipe or _first_recipe(workspace)))
        elif recipe:
            log.info("There is a champion, so --recipe is not used. `pcl train` trains another version.")
        publish("pcl-news", "News", {"Ingested": ingested, "Scored": score_pending(workspace)})
        return ingested


@flow(name="pcl-news")
def news_flow() -> State[Any] | None:
    """Ingest the folders and feeds of `[news]` in pcl.toml, then enrich and score."""
    with flow_workspace() as workspace, alone(workspace, NEWS) as is_alone:
        if not is_alone:
            return skipped("the run before is still under way")
        with recorded(workspace, "news"):
            with recorded(workspace, "ingest") as ending:
                ending.summary = ingested = ingest_watched()
            log.info("Paragraphs: %s.", ingested)
            pending, reigning = _state(workspace)
            scored: object = "nothing waited for a score"
            if pending:
                scored = score_pending(workspace) if reigning else _ask_for_a_model(workspace)
            publish("pcl-news", "News", {"Ingested": ingested, "Scored": scored})
    return None


def start_run(
    inputs: Sequence[str], recipe: str | None, text_column: str | None, dates: DateOrder | None
) -> ingest.Ingested:
    """Run the main flow in this process, with no password or token in its parameters."""
    names: list[str | Path] = [Address(each).name if is_address(each) else each for each in inputs]
    before = _addresses.set(dict(zip(names, inputs, strict=True)))
    try:
        return run_flow(names, recipe, text_column, dates)
    finally:
        _addresses.reset(before)


def _with_secrets(names: list[str | Path]) -> list[str | Path]:
    """Apart from its task, which Ray pickles with all the variables that it names."""
    return [_addresses.get({}).get(each, each) for each in names]


def _state(workspace: Workspace) -> tuple[int, str | None]:
    return retried(lambda: (count_paragraphs(workspace, "pending"), champion(workspace)))


def _ask_for_a_model(workspace: Workspace) -> str:
    """The training deployment makes it, where the GPUs are, and a later run scores."""
    with alone(workspace, TRAINING) as is_idle:
        pass
    if is_idle and deployment.name:
        parameters = {"recipe": _first_recipe(workspace)}
        run_deployment(f"pcl-train/{deployment.name}", parameters=parameters, timeout=0, as_subflow=False)
    return "the paragraphs wait for a first model"


def _first_recipe(workspace: Workspace) -> str:
    if has_labels(workspace):
        log.info("There is no model yet, so one is trained on your labels.")
        return workspace.settings.retraining.recipe
    log.info(
        "There is no model and there are no labels yet, so the starter model is trained, once, on a "
        "fictional corpus that is model-written and model-labelled. Your own labels will give a better one."
    )
    return "starter"
