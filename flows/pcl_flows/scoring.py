"""Score stored paragraphs in shards, then tag the flagged ones with the knowledge sources."""

import logging
import math
from dataclasses import astuple

from prefect import flow

from pcl.services.enrich import tag_stored
from pcl.services.flags.listing import count_paragraphs
from pcl.services.runs import record_run, retry_on_outage
from pcl.services.scoring import score_stored
from pcl.services.scoring.claims import BLOCK
from pcl.services.versions.install import ensure_champion
from pcl.services.workspace import Workspace, open_workspace
from pcl_flows.fan_out import open_workers
from pcl_flows.steps import open_flow_workspace, step

log = logging.getLogger("pcl.flows")

_PARAGRAPHS_PER_SHARD = 4 * BLOCK
_RECENT_PARAGRAPHS = 100_000  # flags among them are tagged too, in case an earlier run was stopped


@step("score-{shard}")
def score_shard(version: str, shard: int) -> score_stored.Scored:
    """Load the model once, then claim, tag and score blocks of paragraphs until none is left."""
    with open_workspace() as workspace:
        return score_stored.score_paragraphs(workspace, version)


@step()
def tag_flags(after: int) -> tag_stored.Enriched:
    with open_workspace() as workspace:
        return tag_stored.enrich(workspace, after=after, retry_missing=False)


@flow(name="pcl-enrich")
def enrich_flow(after: int = 0) -> None:
    """Tag the flagged paragraphs whose id is above `after`, and those that the champion needs tags for."""
    with open_flow_workspace() as workspace, record_run(workspace, "enrich") as ending:
        ending.summary = tag_flags(after)


def score_pending(workspace: Workspace) -> score_stored.Scored:
    """Score all unscored paragraphs. Every shard uses the version that is champion when this starts.

    If there is no champion, the bundled model is installed first.
    """
    with record_run(workspace, "score") as ending:
        version = retry_on_outage(lambda: ensure_champion(workspace))
        pending = retry_on_outage(lambda: count_paragraphs(workspace, "pending"))
        first_id = retry_on_outage(lambda: score_stored.get_first_pending_id(workspace))
        shards = max(1, math.ceil(pending / _PARAGRAPHS_PER_SHARD))
        with open_workers(workspace.settings, shards=shards) as workers:
            counts = workers.map(score_shard, "shard", range(1, workers.count + 1), version=version)
        ending.summary = scored = score_stored.Scored(*map(sum, zip(*map(astuple, counts), strict=True)))
    log.info("Paragraphs: %s.", scored)
    if scored.flagged:
        enrich_flow(max(0, first_id - _RECENT_PARAGRAPHS))
    return scored
