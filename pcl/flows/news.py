"""The main flow, from files to flags, and the enrichment flow."""

import logging
from collections.abc import Sequence
from contextvars import ContextVar
from pathlib import Path

from prefect import flow, task
from prefect.cache_policies import NO_CACHE

from pcl.dates import DateOrder
from pcl.flows.training import train_flow
from pcl.formats.addresses import Address, is_address
from pcl.services import enrich, ingest, score
from pcl.services.flags import count_paragraphs
from pcl.services.labels import has_labels
from pcl.services.registry import champion
from pcl.services.workspace import open_workspace
from pcl.tags import Source

log = logging.getLogger(__name__)

# Prefect stores and shows a run's parameters, so they only name an address that holds a secret.
_addresses: ContextVar[dict[str | Path, str]] = ContextVar("addresses")


@task(cache_policy=NO_CACHE)
def ingest_news(paths: list[str | Path], text_column: str | None, dates: DateOrder | None) -> ingest.Ingested:
    with open_workspace() as workspace:
        return ingest.ingest(
            workspace, [_addresses.get({}).get(each, each) for each in paths], text_column, dates
        )


@task(cache_policy=NO_CACHE)
def tag_for_champion() -> None:
    with open_workspace() as workspace:
        enrich.tag_for_champion(workspace)


@task(cache_policy=NO_CACHE)
def score_pending() -> score.Scored:
    with open_workspace() as workspace:
        return score.score_paragraphs(workspace)


@task(cache_policy=NO_CACHE)
def tag_paragraphs(sources: list[Source], everything: bool) -> enrich.Enriched:
    with open_workspace() as workspace:
        return enrich.enrich(workspace, sources=sources, everything=everything)


@flow(name="pcl-enrich")
def enrich_flow(sources: list[Source] | None = None, everything: bool = False) -> enrich.Enriched:
    return tag_paragraphs(sources or [], everything)


@flow(name="pcl-run")
def run_flow(
    paths: list[str | Path],
    recipe: str | None = None,
    text_column: str | None = None,
    dates: DateOrder | None = None,
) -> ingest.Ingested:
    ingested = ingest_news(paths, text_column, dates)
    log.info("Paragraphs: %s.", ingested)
    with open_workspace() as workspace:
        pending, reigning, labelled = (
            count_paragraphs(workspace, "pending"),
            champion(workspace),
            has_labels(workspace),
        )
    if not pending:
        log.info("Nothing waits for a score.")
        return ingested
    if reigning is None:
        log.info(train_flow(recipe or _first_recipe(labelled)))
    elif recipe:
        log.info("There is a champion, so --recipe is not used. `pcl train` trains another version.")
    tag_for_champion()
    log.info("Paragraphs: %s.", score_pending())
    enrich_flow()
    return ingested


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


def _first_recipe(labelled: bool) -> str:
    if labelled:
        log.info("There is no model yet, so one is trained on your labels.")
        return "default"
    log.info(
        "There is no model and there are no labels yet, so the starter model is trained, once, on a "
        "fictional corpus that is model-written and model-labelled. Your own labels will give a better one."
    )
    return "starter"
