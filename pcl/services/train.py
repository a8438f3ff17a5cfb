"""Training a version: freeze a plan, train each member, then assemble and register them.

A finished member waits in the home's `training` folder under a key made of all that shaped it, so the same
command after a crash trains only the members that are missing.
"""

import logging
import shutil
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version as installed
from pathlib import Path
from secrets import token_hex

import numpy as np

from pcl.db import registry
from pcl.evaluation import Logits, truth_of
from pcl.evaluation.calibration import pooled
from pcl.evaluation.metrics import measure
from pcl.evaluation.selection import choose_members
from pcl.evaluation.thresholds import fit_decision
from pcl.models import manifest
from pcl.models.artifact import staged
from pcl.models.device import Device
from pcl.models.members import save_network
from pcl.recipes.schema import Member, Recipe
from pcl.services.plan import Plan, make_plan
from pcl.services.workspace import Workspace

log = logging.getLogger(__name__)


def train(workspace: Workspace, recipe: Recipe) -> str:
    """Returns the name of the new version."""
    plan = make_plan(workspace, recipe)
    for number in range(1, len(recipe.members) + 1):
        train_member(workspace, plan, number)
    return assemble(workspace, plan)


def train_member(workspace: Workspace, plan: Plan, number: int) -> None:
    """Members are numbered from 1."""
    members = plan.recipe.members
    member = members[number - 1]
    folder = _folder(workspace, plan, member)
    if folder.exists():
        log.info("Member %d of %d is already trained.", number, len(members))
        return
    if len(members) > 1:
        log.info("Member %d of %d.", number, len(members))
    device = Device.choose(workspace.settings.device)
    network = plan.train_member(workspace, member, device)
    validation = plan.tagging(workspace, member).whole_documents([label.text for label in plan.validation])
    with staged(folder) as draft:
        (draft / "network").mkdir()
        save_network(network, draft / "network")
        network.predict(validation, plan.recipe.rounds, device).save(draft)


def assemble(workspace: Workspace, plan: Plan) -> str:
    recipe, truth = plan.recipe, truth_of(plan.validation)
    folders = {member: _folder(workspace, plan, member) for member in recipe.members}
    predictions = {member: Logits.load(folder) for member, folder in folders.items()}
    chosen = choose_members(recipe, {member: each.plain for member, each in predictions.items()}, truth)
    draws = [predictions[member].draws for member in chosen]
    by_size = [pooled(np.hstack(draws[:size])) for size in range(1, len(chosen) + 1)]
    *smaller, (calibration, threshold) = (fit_decision(logits, truth, recipe.threshold) for logits in by_size)
    probabilities = calibration(by_size[-1])

    created = datetime.now(UTC)
    version = f"{created:%Y%m%d}-{token_hex(3)}"
    with staged(workspace.settings.models_folder / version) as draft:
        names = [f"{rank}-{member.family}" for rank, member in enumerate(chosen, 1)]
        for name, member in zip(names, chosen, strict=True):
            shutil.copytree(folders[member] / "network", draft / name)
        (draft / "labels.txt").write_text(plan.listing(), encoding="utf-8")
        description = manifest.Manifest(
            version=version,
            created_at=created,
            recipe=recipe,
            members=names,
            taggers={source: plan.taggers[source] for member in chosen for source in member.knowledge},
            calibration=asdict(calibration),
            threshold=threshold,
            smaller=[(asdict(fitted), cut) for fitted, cut in smaller],
            labels={"digest": plan.digest, "train": len(plan.train), "validation": len(plan.validation)},
            validation=asdict(measure(truth, probabilities, probabilities >= threshold)),
            environment={name: installed(name) for name in ("pcl-moderation", "torch", "transformers")},
            checksums=manifest.checksums(draft),
        )
        (draft / manifest.FILE).write_text(description.model_dump_json(indent=2), encoding="utf-8")
    with workspace.db.write() as connection:
        registry.register(connection, version, recipe.name)
    for folder in folders.values():
        shutil.rmtree(folder, ignore_errors=True)
    return version


def _folder(workspace: Workspace, plan: Plan, member: Member) -> Path:
    return workspace.settings.training_folder / f"{plan.key(member)}-{plan.recipe.rounds}"
