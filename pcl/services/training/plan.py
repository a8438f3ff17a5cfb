"""The training plan: a recipe, a snapshot of the labels, their validation folds, and tagger versions."""

import logging
from collections.abc import Iterable
from functools import cached_property
from itertools import cycle
from typing import Self

import numpy as np
from pydantic import BaseModel

from pcl.config.recipes.schema import Member, Recipe
from pcl.models.device import Device
from pcl.models.network import Network
from pcl.models.training.checkpoint import Checkpoint
from pcl.models.training.loop import train_network
from pcl.models.training.targets import Examples
from pcl.records.labels import Label
from pcl.records.tags import Source
from pcl.services.enrich.tagging import Tagging
from pcl.services.labels.datasets import load_training_labels
from pcl.services.workspace import Workspace
from pcl.stats.arrays import Bools
from pcl.stats.splits import Rows, choose_validation_folds
from pcl.text.copies import Originals
from pcl.text.words import digest

log = logging.getLogger(__name__)

_MIN_BORROWED_LABELS = 200


class Plan(BaseModel):
    recipe: Recipe
    labels: list[Label]
    folds: list[Rows]
    taggers: dict[Source, str]
    borrowed: int = 0  # the last this many labels come from the starter corpus

    @classmethod
    def split(cls, recipe: Recipe, labels: list[Label], taggers: dict[Source, str], seed: int) -> Self:
        """Make a plan, splitting the labels into validation folds."""
        folds = choose_validation_folds(labels, recipe.validation_share, seed)
        return cls(recipe=recipe, labels=labels, folds=folds, taggers=taggers)

    def borrow_labels(self, more: list[Label]) -> Self:
        """Return a plan with `more` labels, used for training but not for calibration or the threshold."""
        extra_folds = choose_validation_folds(more, self.recipe.validation_share, self.recipe.seed)
        folds = [
            own + [len(self.labels) + row for row in rows]
            for own, rows in zip(self.folds, cycle(extra_folds))
        ]
        return self.model_copy(update={"labels": self.labels + more, "folds": folds, "borrowed": len(more)})

    def are_own(self, labels: Iterable[Label]) -> Bools:
        """Return, for each label, whether it is the user's own rather than borrowed."""
        own = set(self.labels[: len(self.labels) - self.borrowed])
        return np.array([label in own for label in labels])

    @cached_property
    def digest(self) -> str:
        return digest(self.model_dump_json(include={"labels", "folds"}))

    def hash_member(self, member: Member) -> str:
        """Return a hash of everything that determines the member's trained weights."""
        taggers = [self.taggers[source] for source in member.knowledge]
        return digest(f"{member.model_dump_json()} {self.digest} {taggers} {self.recipe.select_by}")

    def get_validation_rows(self, member: Member) -> Rows:
        """Return the indices of the member's validation labels. Fold numbers past the last wrap around."""
        return self.folds[member.fold % len(self.folds)]

    def get_validation_labels(self, member: Member) -> list[Label]:
        """Return the labels that the member is validated on."""
        return [self.labels[row] for row in self.get_validation_rows(member)]

    def get_training_labels(self, member: Member) -> list[Label]:
        """Return the labels that the member is trained on."""
        held_out = set(self.get_validation_rows(member))
        return [label for row, label in enumerate(self.labels) if row not in held_out]

    def fit_network(
        self, workspace: Workspace, member: Member, device: Device, checkpoint: Checkpoint | None = None
    ) -> Network:
        """Train a member's network in memory and return it. Versions and experiments both use this."""
        log.info("Training %s, on %s.", member.describe(), device)
        tagging = self.make_tagging(workspace, member)
        train, validation = (
            Examples(labels, tagging.tag_texts_or_raise([label.text for label in labels]))
            for labels in (self.get_training_labels(member), self.get_validation_labels(member))
        )
        return train_network(member, train, validation, self.recipe.select_by, device, checkpoint)

    def make_tagging(self, workspace: Workspace, member: Member) -> Tagging:
        return Tagging(workspace, {source: self.taggers[source] for source in member.knowledge})

    def list_label_roles(self, members: Iterable[Member]) -> list[str]:
        """Return each label's role: `train` if all members trained on it, `validation` if none, or `both`."""
        left_out = [set(self.get_validation_rows(member)) for member in members]
        held_out_by_all, held_out_by_some = set.intersection(*left_out), set.union(*left_out)
        return [
            "validation" if row in held_out_by_all else "both" if row in held_out_by_some else "train"
            for row in range(len(self.labels))
        ]


def make_plan(workspace: Workspace, recipe: Recipe) -> Plan:
    """Snapshot and split the labels, adding the starter corpus if too few of them are positive."""
    labels = load_training_labels(workspace, recipe.data)
    choose_validation_folds(labels, recipe.validation_share, recipe.seed)  # fail before the slow tagging
    tagging = Tagging.installed(workspace, recipe.sources)
    plan = Plan.split(recipe, tagging.keep_taggable(labels), tagging.versions, recipe.seed)
    if recipe.data == "labels" and sum(label.positive for label in labels) < recipe.starter_below:
        own = Originals(label.text for label in labels)
        more = [label for label in load_training_labels(workspace, "starter") if label.text not in own]
        if len(more) >= _MIN_BORROWED_LABELS:  # few remain if the user imported that corpus
            log.info(
                "The starter corpus fills in until you have %d patronizing labels.", recipe.starter_below
            )
            plan = plan.borrow_labels(tagging.keep_taggable(more))
    sizes = f"{len(plan.labels):,} paragraphs, of which a member leaves out {len(plan.folds[0]):,}"
    log.info("Recipe %s: %s to validate on.", recipe.name, sizes)
    return plan
