"""From stored paragraphs to flags: tagging for the champion, scoring in shards, and tagging the flags."""

import logging
import math
from dataclasses import astuple

from prefect import flow

from pcl.records.tags import Source
from pcl.services.enrich import tag_stored as enrich
from pcl.services.flags.listing import count_paragraphs
from pcl.services.runs import recorded, retried
from pcl.services.scoring import score_stored as score
from pcl.services.scoring.claims import BLOCK
from pcl.services.versions.registry import manifest_of
from pcl.services.workspace import Workspace, open_workspace
from pcl_flows.fan_out import workers
from pcl_flows.steps import flow_workspace, step

log = logging.getLogger("pcl.flows")

_WORTH_A_WORKER = 4 * BLOCK


@step("score-{shard}")
def score_shard(version: str, shard: int) -> score.Scored:
    """Loads the model once, and claims pages until none is left. It tags what the model needs."""
    with open_workspace() as workspace:
        return score.score_paragraphs(workspace, version)


@step()
def tag_paragraphs(sources: list[Source], everything: bool) -> enrich.Enriched:
    with open_workspace() as workspace:
        return enrich.enrich(workspace, sources=sources, everything=everything)


@flow(name="pcl-enrich")
def enrich_flow(sources: list[Source] | None = None, everything: bool = False) -> enrich.Enriched:
    with flow_workspace() as workspace, recorded(workspace, "enrich") as ending:
        ending.summary = enriched = tag_paragraphs(sources or [], everything)
    return enriched


def score_pending(workspace: Workspace) -> score.Scored:
    """Every shard gets the version that is champion now."""
    with recorded(workspace, "score") as ending:
        version, pending = retried(
            lambda: (manifest_of(workspace).version, count_paragraphs(workspace, "pending"))
        )
        with workers(workspace.settings) as pool:
            shards = min(pool.count, max(1, math.ceil(pending / _WORTH_A_WORKER)))
            counts = pool.run(score_shard, [{"version": version, "shard": n + 1} for n in range(shards)])
        ending.summary = scored = score.Scored(*map(sum, zip(*map(astuple, counts), strict=True)))
    log.info("Paragraphs: %s.", scored)
    if scored.flagged:
        enrich_flow()
    return scored
