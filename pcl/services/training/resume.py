"""A training under way: its frozen plan, its version's name, and its files in the home's `training` folder.

A finished member waits there under a key made of all that shaped it, and an unfinished one has a checkpoint.
So the same command after a crash does only what is missing, and ends with one version.
"""

import logging
from datetime import UTC, datetime
from pathlib import Path
from secrets import token_hex
from typing import Self

from pydantic import BaseModel

from pcl.config.recipes.schema import Member, Recipe
from pcl.db.labels import DECISION_KEY
from pcl.models.artifact.storage import remove, staged, sweep
from pcl.models.training.checkpoint import Checkpoint
from pcl.services.training.plan import Plan, make_plan
from pcl.services.versions.registry import is_registered
from pcl.services.workspace import Workspace
from pcl.text.words import digest

log = logging.getLogger(__name__)


class Job(BaseModel):
    version: str
    plan: Plan

    @classmethod
    def open(cls, workspace: Workspace, recipe: Recipe) -> Self:
        """Freeze the labels, or take up this recipe's unfinished job. Needs the `TRAINING` lock."""
        for folder in (workspace.settings.training_folder, workspace.settings.models_folder):
            sweep(folder)
        job = cls(version=f"{datetime.now(UTC):%Y%m%d}-{token_hex(3)}", plan=make_plan(workspace, recipe))
        if is_unfinished(workspace, recipe):
            earlier = cls.load(workspace, job.name)
            if earlier._still_stands(job.plan):
                log.info("Taking up the unfinished version %s.", earlier.version)
                return earlier
            earlier.close(workspace)
        with staged(workspace.settings.training_folder / job.name) as draft:
            (draft / "job.json").write_text(job.model_dump_json(), encoding="utf-8")
        return job

    @classmethod
    def load(cls, workspace: Workspace, name: str) -> Self:
        return cls.model_validate_json((workspace.settings.training_folder / name / "job.json").read_bytes())

    @property
    def name(self) -> str:
        return _name(self.plan.recipe)

    def close(self, workspace: Workspace) -> None:
        if not is_registered(workspace, self.version):
            remove(self.version_folder(workspace))
        members = (self.member_folder(workspace, member) for member in self.plan.recipe.members)
        for folder in (*members, self.screen_folder(workspace)):
            remove(folder)
            remove(checkpoint_of(workspace, folder).path)
        remove(workspace.settings.training_folder / self.name)

    def version_folder(self, workspace: Workspace) -> Path:
        return workspace.settings.models_folder / self.version

    def member_folder(self, workspace: Workspace, member: Member) -> Path:
        return workspace.settings.training_folder / f"{self.plan.key(member)}-{self.plan.recipe.rounds}"

    def screen_folder(self, workspace: Workspace) -> Path:
        keys = [self.plan.key(member) for member in self.plan.recipe.members]
        return workspace.settings.training_folder / f"{digest(f'{self.name} {keys}')}-screen"

    def _still_stands(self, fresh: Plan) -> bool:
        """Decisions made since can wait for the next training. Any other change to the labels can't."""
        frozen, current = set(self.plan.labels), set(fresh.labels)
        only_decisions = all(label.key.startswith(DECISION_KEY) for label in current - frozen)
        return frozen <= current and only_decisions and self.plan.taggers == fresh.taggers


def is_unfinished(workspace: Workspace, recipe: Recipe) -> bool:
    return (workspace.settings.training_folder / _name(recipe)).exists()


def checkpoint_of(workspace: Workspace, folder: Path) -> Checkpoint:
    return Checkpoint(folder.with_suffix(".checkpoint"), workspace.settings.checkpoint_seconds)


def _name(recipe: Recipe) -> str:
    return f"{digest(recipe.model_dump_json())}-job"
