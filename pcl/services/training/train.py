"""Training a version: freeze a plan, train each member and the screen, then assemble and register them."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from pcl.config.recipes.schema import Recipe
from pcl.db import registry
from pcl.models.artifact.storage import remove, staged
from pcl.models.device import Device
from pcl.models.int8.quantize import save_graph
from pcl.models.members import load_network, save_network
from pcl.models.network import Network
from pcl.services.runs import TRAINING, alone
from pcl.services.training.distil import distil, unlabelled_news
from pcl.services.training.gate import Verdict, face_gate
from pcl.services.training.limit_flags import try_on_unflagged
from pcl.services.training.plan import Plan
from pcl.services.training.resume import Job, checkpoint_of
from pcl.services.training.write_version import Trained, write_version
from pcl.services.workspace import Workspace
from pcl.stats.arrays import Logits, truth_of
from pcl.stats.pooling import OutOfFold
from pcl.stats.selection import choose_members

log = logging.getLogger(__name__)

_SAMPLES_FOR_INT8 = 48


def train(workspace: Workspace, recipe: Recipe) -> str:
    """Returns the name of the new version, which is registered but not champion."""
    with _trained(workspace, recipe) as version:
        return version


def train_challenger(workspace: Workspace, recipe: Recipe) -> Verdict:
    with _trained(workspace, recipe) as version:
        return face_gate(workspace, version)


@contextmanager
def _trained(workspace: Workspace, recipe: Recipe) -> Iterator[str]:
    """The job stays unfinished until the block has ended well."""
    with alone(workspace, TRAINING, wait=True):
        job = Job.open(workspace, recipe)
        for number in range(1, len(recipe.members) + 1):
            train_member(workspace, job, number)
        train_screen(workspace, job)
        assemble(workspace, job)
        yield job.version
        job.close(workspace)


def train_member(workspace: Workspace, job: Job, number: int) -> None:
    """Members are numbered from 1."""
    members = job.plan.recipe.members
    member = members[number - 1]
    if (folder := job.member_folder(workspace, member)).exists() or job.version_folder(workspace).exists():
        log.info("Member %d of %d is already trained.", number, len(members))
        return
    if len(members) > 1:
        log.info("Member %d of %d.", number, len(members))
    device = Device.choose(workspace.settings.device)
    network = job.plan.train_member(workspace, member, device, checkpoint_of(workspace, folder))
    _keep(workspace, job.plan, network, folder, device)


def train_screen(workspace: Workspace, job: Job) -> None:
    """Once the members are trained, and if the recipe has a screen."""
    plan, folder = job.plan, job.screen_folder(workspace)
    if not (screen := plan.recipe.screen) or folder.exists() or job.version_folder(workspace).exists():
        return
    device, chosen = Device.choose(workspace.settings.device), _chosen(workspace, job)
    teachers = {each.options: load_network(each.folder, device) for each in chosen}
    known = OutOfFold.gather((each.labels, each.logits) for each in chosen)
    # The screen's cut is set against a member, so both have to leave out the same labels.
    options = screen.as_member(plan.recipe.seed, chosen[0].options.fold)
    news, checkpoint = unlabelled_news(workspace, plan, screen.news), checkpoint_of(workspace, folder)
    network = distil(workspace, plan, options, news, teachers, known, device, checkpoint)
    _keep(workspace, plan, network, folder, device)


def assemble(workspace: Workspace, job: Job) -> None:
    if not job.version_folder(workspace).exists():
        chosen, screen = _chosen(workspace, job), None
        if options := job.plan.recipe.screen:
            folder = job.screen_folder(workspace)
            screen = Trained(options, folder / "network", chosen[0].labels, Logits.load(folder))
        news = try_on_unflagged(workspace, job.plan, chosen)
        with staged(job.version_folder(workspace)) as draft:
            write_version(draft, datetime.now(UTC), job.plan, chosen, screen, news)
    with workspace.db.write() as connection:
        registry.register(connection, job.version, job.plan.recipe.name)


def _keep(workspace: Workspace, plan: Plan, network: Network, folder: Path, device: Device) -> None:
    """Save a network, with its logits on its validation labels as it will give them once it is loaded."""
    member = network.options
    validation = plan.tagging(workspace, member).whole_documents(
        [each.text for each in plan.validation(member)]
    )
    with staged(folder) as draft:
        (saved := draft / "network").mkdir()
        save_network(network, saved)
        save_graph(network, validation[:_SAMPLES_FOR_INT8], device, saved)
        load_network(saved, device).predict(validation, plan.recipe.rounds, device).save(draft)
    remove(checkpoint_of(workspace, folder).path)


def _chosen(workspace: Workspace, job: Job) -> list[Trained]:
    trained = {}
    for member in job.plan.recipe.members:
        folder = job.member_folder(workspace, member)
        trained[member] = Trained(
            member, folder / "network", job.plan.validation(member), Logits.load(folder)
        )
    results = {member: (each.logits.plain, truth_of(each.labels)) for member, each in trained.items()}
    return [trained[member] for member in choose_members(job.plan.recipe, results)]
