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
from pcl.evaluation import Logits
from pcl.evaluation.calibration import pooled
from pcl.evaluation.metrics import measure
from pcl.evaluation.selection import choose_members
from pcl.evaluation.thresholds import fit_decision
from pcl.models import manifest
from pcl.models.artifact import checksums, staged
from pcl.models.device import Device
from pcl.models.members import save_network
from pcl.models.training import train_network
from pcl.recipes.schema import Member, Recipe
from pcl.services.plan import Plan, make_plan
from pcl.services.workspace import Workspace

log = logging.getLogger(__name__)


def train(workspace: Workspace, recipe: Recipe) -> str:
    """Returns the name of the new version."""
    plan = make_plan(workspace, recipe)
    for number in range(len(recipe.members)):
        train_member(workspace, plan, number)
    return assemble(workspace, plan)


def train_member(workspace: Workspace, plan: Plan, number: int) -> None:
    members = plan.recipe.members
    member, place = members[number], f"Member {number + 1} of {len(members)}"
    folder = _folder(workspace, plan, member)
    if folder.exists():
        log.info("%s is already trained.", place)
        return
    device = Device.choose(workspace.settings.device)
    log.info("%s: %s, on %s.", place, member.describe(), device)
    training, validation = plan.examples(workspace)
    network = train_network(member, training, validation, plan.recipe.select_by, device)
    logits = network.predict(validation.documents, plan.recipe.rounds, device)
    with staged(folder) as draft:
        (draft / "network").mkdir()
        save_network(network, draft / "network")
        np.savez(draft / "validation.npz", plain=logits.plain, draws=logits.draws)


def assemble(workspace: Workspace, plan: Plan) -> str:
    recipe, truth = plan.recipe, np.array([label.positive for label in plan.validation])
    folders = {member: _folder(workspace, plan, member) for member in recipe.members}
    predictions = {member: _validation_logits(folder) for member, folder in folders.items()}
    chosen = choose_members(recipe, {member: each.plain for member, each in predictions.items()}, truth)
    logits = pooled(np.hstack([predictions[member].draws for member in chosen]))
    calibration, threshold = fit_decision(logits, truth, recipe.threshold)
    probabilities = calibration(logits)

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
            labels={"digest": plan.digest, "train": len(plan.train), "validation": len(plan.validation)},
            validation=asdict(measure(truth, probabilities, probabilities >= threshold)),
            environment={name: installed(name) for name in ("pcl-moderation", "torch", "transformers")},
            checksums=checksums(draft),
        )
        (draft / manifest.FILE).write_text(description.model_dump_json(indent=2), encoding="utf-8")
    with workspace.db.write() as connection:
        registry.register(connection, version, recipe.name)
    for folder in folders.values():
        shutil.rmtree(folder, ignore_errors=True)
    return version


def _folder(workspace: Workspace, plan: Plan, member: Member) -> Path:
    return workspace.settings.home / "training" / plan.key(member)


def _validation_logits(folder: Path) -> Logits:
    with np.load(folder / "validation.npz") as arrays:
        return Logits(**arrays)
