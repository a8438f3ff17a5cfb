"""Training a version: freeze a plan, train each member and the screen, then assemble and register them.

A finished member waits in the home's `training` folder under a key made of all that shaped it, so the same
command after a crash trains only what is missing.
"""

import logging
import shutil
from datetime import UTC, datetime
from pathlib import Path
from secrets import token_hex

from pcl.db import registry
from pcl.evaluation import Logits, truth_of
from pcl.evaluation.pooling import OutOfFold
from pcl.evaluation.selection import choose_members
from pcl.models.artifact import staged
from pcl.models.device import Device
from pcl.models.members import load_network, save_network
from pcl.models.network import Network
from pcl.models.quantize import save_graph
from pcl.recipes.schema import Member, Recipe
from pcl.services.assembly import Trained, write_version
from pcl.services.distil import distil, unlabelled_news
from pcl.services.plan import Plan, make_plan
from pcl.services.workspace import Workspace
from pcl.text import digest

log = logging.getLogger(__name__)

_SAMPLES_FOR_INT8 = 48


def train(workspace: Workspace, recipe: Recipe) -> str:
    """Returns the name of the new version."""
    plan = make_plan(workspace, recipe)
    for number in range(1, len(recipe.members) + 1):
        train_member(workspace, plan, number)
    train_screen(workspace, plan)
    return assemble(workspace, plan)


def train_member(workspace: Workspace, plan: Plan, number: int) -> None:
    """Members are numbered from 1."""
    members = plan.recipe.members
    member = members[number - 1]
    if (folder := _folder(workspace, plan, member)).exists():
        log.info("Member %d of %d is already trained.", number, len(members))
        return
    if len(members) > 1:
        log.info("Member %d of %d.", number, len(members))
    device = Device.choose(workspace.settings.device)
    _keep(workspace, plan, plan.train_member(workspace, member, device), folder, device)


def train_screen(workspace: Workspace, plan: Plan) -> None:
    """Once the members are trained, and if the recipe has a screen."""
    if not (screen := plan.recipe.screen) or (folder := _screen_folder(workspace, plan)).exists():
        return
    device, chosen = Device.choose(workspace.settings.device), _chosen(workspace, plan)
    teachers = {each.options: load_network(each.folder, device) for each in chosen}
    known = OutOfFold.gather((each.labels, each.logits) for each in chosen)
    # The screen's cut is set against a member, so both have to leave out the same labels.
    options = screen.as_member(plan.recipe.seed, chosen[0].options.fold)
    news = unlabelled_news(workspace, plan, screen.news)
    _keep(workspace, plan, distil(workspace, plan, options, news, teachers, known, device), folder, device)


def assemble(workspace: Workspace, plan: Plan) -> str:
    chosen, screen = _chosen(workspace, plan), None
    if plan.recipe.screen:
        folder = _screen_folder(workspace, plan)
        screen = Trained(plan.recipe.screen, folder / "network", chosen[0].labels, Logits.load(folder))
    created = datetime.now(UTC)
    version = f"{created:%Y%m%d}-{token_hex(3)}"
    with staged(workspace.settings.models_folder / version) as draft:
        write_version(draft, created, plan, chosen, screen)
    with workspace.db.write() as connection:
        registry.register(connection, version, plan.recipe.name)
    members = (_folder(workspace, plan, member) for member in plan.recipe.members)
    for folder in (*members, _screen_folder(workspace, plan)):
        shutil.rmtree(folder, ignore_errors=True)
    return version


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


def _chosen(workspace: Workspace, plan: Plan) -> list[Trained]:
    trained = {}
    for member in plan.recipe.members:
        folder = _folder(workspace, plan, member)
        trained[member] = Trained(member, folder / "network", plan.validation(member), Logits.load(folder))
    results = {member: (each.logits.plain, truth_of(each.labels)) for member, each in trained.items()}
    return [trained[member] for member in choose_members(plan.recipe, results)]


def _folder(workspace: Workspace, plan: Plan, member: Member) -> Path:
    return workspace.settings.training_folder / f"{plan.key(member)}-{plan.recipe.rounds}"


def _screen_folder(workspace: Workspace, plan: Plan) -> Path:
    keys = [plan.key(member) for member in plan.recipe.members]
    return workspace.settings.training_folder / f"{digest(f'{plan.recipe.model_dump_json()} {keys}')}-screen"
