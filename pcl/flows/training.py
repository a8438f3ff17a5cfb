"""The training flow: one task for each member."""

from pathlib import Path

from prefect import flow, task
from prefect.cache_policies import NO_CACHE

from pcl.recipes import load_recipe
from pcl.services import gate, train
from pcl.services.plan import Plan, make_plan
from pcl.services.workspace import open_workspace


@task(cache_policy=NO_CACHE)
def freeze_labels(recipe: str, seed: int | None) -> tuple[Path, int]:
    """The plan's file, and how many members it has."""
    with open_workspace() as workspace:
        plan = make_plan(workspace, load_recipe(recipe, workspace.settings.recipes_folder, seed))
        return plan.save(workspace), len(plan.recipe.members)


@task(cache_policy=NO_CACHE, task_run_name="member-{number}")
def train_member(plan: Path, number: int) -> None:
    with open_workspace() as workspace:
        train.train_member(workspace, Plan.load(plan), number)


@task(cache_policy=NO_CACHE)
def train_screen(plan: Path) -> None:
    with open_workspace() as workspace:
        train.train_screen(workspace, Plan.load(plan))


@task(cache_policy=NO_CACHE)
def assemble(plan: Path) -> str:
    with open_workspace() as workspace:
        return train.assemble(workspace, Plan.load(plan))


@task(cache_policy=NO_CACHE)
def face_gate(version: str) -> gate.Verdict:
    with open_workspace() as workspace:
        return gate.face_gate(workspace, version)


@flow(name="pcl-train")
def train_flow(recipe: str = "default", seed: int | None = None) -> gate.Verdict:
    plan, members = freeze_labels(recipe, seed)
    try:
        for number in range(1, members + 1):
            train_member(plan, number)
        train_screen(plan)
        return face_gate(assemble(plan))
    finally:
        plan.unlink()
