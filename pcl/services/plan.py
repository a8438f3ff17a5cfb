"""A training plan: the recipe, the labels as they stood, and the taggers that tagged them."""

import logging
from functools import cached_property

from pydantic import BaseModel

from pcl.evaluation.splits import set_aside
from pcl.models.training import Examples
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

    @cached_property
    def digest(self) -> str:
        return digest(self.model_dump_json(include={"train", "validation"}))

    def key(self, member: Member) -> str:
        """The same only for a member that would come out the same."""
        taggers = [self.taggers[source] for source in member.knowledge]
        recipe = self.recipe
        return digest(f"{member.model_dump_json()} {self.digest} {taggers} {recipe.select_by} {recipe.rounds}")

    def examples(self, workspace: Workspace) -> tuple[Examples, Examples]:
        """For training and for validation."""
        tagging = Tagging(workspace, self.taggers)
        return tagged_examples(tagging, self.train), tagged_examples(tagging, self.validation)

    def listing(self) -> str:
        """Which labels a version learnt from, without their text."""
        sides = (("train", self.train), ("validation", self.validation))
        return "".join(f"{label.key} {label.grade} {side}\n" for side, labels in sides for label in labels)


def make_plan(workspace: Workspace, recipe: Recipe) -> Plan:
    labels = training_labels(workspace, recipe.data)
    set_aside(labels, recipe.validation_share, recipe.seed)  # too few labels fail before the slow tagging
    tagging = Tagging.installed(workspace, recipe.sources)
    labels = tagging.taggable(labels)
    train, validation = set_aside(labels, recipe.validation_share, recipe.seed)
    log.info(
        "Training recipe %s on %s paragraphs, with %s more for validation.",
        recipe.name,
        f"{len(train):,}",
        f"{len(validation):,}",
    )
    return Plan(
        recipe=recipe,
        train=[labels[row] for row in train],
        validation=[labels[row] for row in validation],
        taggers=tagging.versions,
    )


def tagged_examples(tagging: Tagging, labels: list[Label]) -> Examples:
    return Examples(labels, tagging.whole_documents([label.text for label in labels]))
