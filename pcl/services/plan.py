"""A training plan: the recipe, the labels as they stood, and the taggers that tagged them."""

import logging
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from secrets import token_hex
from typing import Self

from pydantic import BaseModel

from pcl.evaluation.splits import Rows, validation_folds
from pcl.models.device import Device
from pcl.models.network import Network
from pcl.models.targets import Examples
from pcl.models.training import train_network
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
    labels: list[Label]
    folds: list[Rows]
    taggers: dict[Source, str]

    @classmethod
    def split(cls, recipe: Recipe, labels: list[Label], taggers: dict[Source, str], seed: int) -> Self:
        folds = validation_folds(labels, recipe.validation_share, seed)
        return cls(recipe=recipe, labels=labels, folds=folds, taggers=taggers)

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
        return digest(self.model_dump_json(include={"labels", "folds"}))

    def key(self, member: Member) -> str:
        """The same only for a member that would come out the same."""
        taggers = [self.taggers[source] for source in member.knowledge]
        return digest(f"{member.model_dump_json()} {self.digest} {taggers} {self.recipe.select_by}")

    def held_out(self, member: Member) -> Rows:
        """The labels that a member validates on. Where folds are few, their numbers wrap around."""
        return self.folds[member.fold % len(self.folds)]

    def validation(self, member: Member) -> list[Label]:
        return [self.labels[row] for row in self.held_out(member)]

    def training(self, member: Member) -> list[Label]:
        held_out = set(self.held_out(member))
        return [label for row, label in enumerate(self.labels) if row not in held_out]

    def train_member(self, workspace: Workspace, member: Member, device: Device) -> Network:
        log.info("Training %s, on %s.", member.describe(), device)
        tagging = self.tagging(workspace, member)
        train, validation = (
            Examples(labels, tagging.whole_documents([label.text for label in labels]))
            for labels in (self.training(member), self.validation(member))
        )
        return train_network(member, train, validation, self.recipe.select_by, device)

    def tagging(self, workspace: Workspace, member: Member) -> Tagging:
        return Tagging(workspace, {source: self.taggers[source] for source in member.knowledge})

    def sides(self, members: Iterable[Member]) -> list[str]:
        """For each label: `train` if all members learnt from it, `validation` if none did, else `both`."""
        left_out = [set(self.held_out(member)) for member in members]
        by_none, by_some = set.intersection(*left_out), set.union(*left_out)
        return [
            "validation" if row in by_none else "both" if row in by_some else "train"
            for row in range(len(self.labels))
        ]


def make_plan(workspace: Workspace, recipe: Recipe) -> Plan:
    labels = training_labels(workspace, recipe.data)
    validation_folds(labels, recipe.validation_share, recipe.seed)  # too few fail before the slow tagging
    tagging = Tagging.installed(workspace, recipe.sources)
    plan = Plan.split(recipe, tagging.taggable(labels), tagging.versions, recipe.seed)
    sizes = f"{len(plan.labels):,} paragraphs, of which a member leaves out {len(plan.folds[0]):,}"
    log.info("Recipe %s: %s to validate on.", recipe.name, sizes)
    return plan
