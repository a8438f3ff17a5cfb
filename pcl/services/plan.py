"""A training plan: the recipe, the labels as they stood, and the taggers that tagged them."""

import logging
from functools import cached_property
from pathlib import Path
from secrets import token_hex
from typing import Self

from pydantic import BaseModel

from pcl.evaluation.splits import set_aside
from pcl.models.device import Device
from pcl.models.network import Network
from pcl.models.training import Examples, train_network
from pcl.recipes.schema import Member, Recipe
from pcl.records import Label
from pcl.services.labels import training_labels
from pcl.services.tagging import Tagging
from pcl.services.workspace import Workspace
from pcl.tags import Source
from pcl.text import digest

log = logging.getLogger(__name__)


class Plan(BaseModel):
    recipe: Recipe
    train: list[Label]
    validation: list[Label]
    taggers: dict[Source, str]

    @classmethod
    def split(cls, recipe: Recipe, labels: list[Label], taggers: dict[Source, str], seed: int) -> Self:
        train, validation = (
            [labels[row] for row in side] for side in set_aside(labels, recipe.validation_share, seed)
        )
        return cls(recipe=recipe, train=train, validation=validation, taggers=taggers)

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls.model_validate_json(path.read_bytes())

    def save(self, workspace: Workspace) -> Path:
        path = workspace.settings.training_folder / f"plan-{token_hex(8)}.json"
        path.parent.mkdir(exist_ok=True)
        path.write_text(self.model_dump_json(), encoding="utf-8")
        return path

    @cached_property
    def digest(self) -> str:
        return digest(self.model_dump_json(include={"train", "validation"}))

    def key(self, member: Member) -> str:
        """The same only for a member that would come out the same."""
        taggers = [self.taggers[source] for source in member.knowledge]
        return digest(f"{member.model_dump_json()} {self.digest} {taggers} {self.recipe.select_by}")

    def train_member(self, workspace: Workspace, member: Member, device: Device) -> Network:
        log.info("Training %s, on %s.", member.describe(), device)
        tagging = self.tagging(workspace, member)
        train, validation = (
            Examples(labels, tagging.whole_documents([label.text for label in labels]))
            for labels in (self.train, self.validation)
        )
        return train_network(member, train, validation, self.recipe.select_by, device)

    def tagging(self, workspace: Workspace, member: Member) -> Tagging:
        return Tagging(workspace, {source: self.taggers[source] for source in member.knowledge})

    def listing(self) -> str:
        """Which labels a version learnt from, without their text."""
        sides = (("train", self.train), ("validation", self.validation))
        return "".join(f"{label.key} {label.grade} {side}\n" for side, labels in sides for label in labels)


def make_plan(workspace: Workspace, recipe: Recipe) -> Plan:
    labels = training_labels(workspace, recipe.data)
    set_aside(labels, recipe.validation_share, recipe.seed)  # too few labels fail before the slow tagging
    tagging = Tagging.installed(workspace, recipe.sources)
    plan = Plan.split(recipe, tagging.taggable(labels), tagging.versions, recipe.seed)
    sizes = f"{len(plan.train):,} paragraphs to train on and {len(plan.validation):,} to validate on"
    log.info("Recipe %s: %s.", recipe.name, sizes)
    return plan
