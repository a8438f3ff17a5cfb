"""Estimate how long a training will take on this machine, by timing a few steps of each kind of network."""

import time
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from pcl.config.recipes.schema import Member
from pcl.db import scores
from pcl.models.artifact.network import SavedNetwork
from pcl.models.device import Device
from pcl.models.members import build_network
from pcl.models.memory import reuse_freed_memory
from pcl.models.training.loop import Trainer
from pcl.models.training.sampling import REPLAY_PARTS, count_negatives
from pcl.models.training.targets import Examples
from pcl.services.labels.datasets import load_holdout_labels
from pcl.services.training.gate import RECENT_PARAGRAPHS
from pcl.services.training.resume import Job
from pcl.services.training.retraining import find_gate_obstacle
from pcl.services.versions.registry import get_champion
from pcl.services.workspace import Workspace

_TIMED_TEXTS = 16
# The options that change a network's speed. Members that agree in them are timed once.
_SHAPE = {"family", "encoder", "vectors", "knowledge", "cloze", "layers", "frozen_layers", "dropout_layers"}
_PAST_THE_SCREEN = 600  # about how many paragraphs reach each ensemble while the gate compares flag rates


class _Speed(NamedTuple):
    """The seconds that one text takes."""

    training: float
    scoring: float


def estimate_seconds(workspace: Workspace, job: Job) -> float:
    """Return how long the job's remaining steps should take, up to the gate's verdict."""
    plan, recipe = job.plan, job.plan.recipe
    by_shape = {member.model_dump_json(include=_SHAPE): member for member in recipe.members}
    measure = cache(lambda shape: _measure_speed(workspace, job, by_shape[shape]))

    seconds, scoring = 0.0, []
    for member in recipe.members:
        speed, labels = measure(member.model_dump_json(include=_SHAPE)), plan.get_training_labels(member)
        scoring.append(speed.scoring)
        if not job.member_folder(workspace, member).exists():
            positives = sum(label.positive for label in labels)
            each_epoch = positives + count_negatives(member, positives, len(labels) - positives)
            seconds += speed.training * member.epochs * (each_epoch + len(plan.replay) // REPLAY_PARTS)
            recalled = (positives + len(plan.replay)) / 2 if plan.start else 0  # without sentences
            seconds += speed.scoring * (recalled + len(plan.get_validation_rows(member)))

    with workspace.db.read() as connection:
        stored = scores.count_paragraphs(connection, "all")
    holdout, news = len(load_holdout_labels(workspace)), min(stored, RECENT_PARAGRAPHS)
    one_member, screen_scoring = float(np.mean(scoring)), 0.0
    if recipe.screen:
        options = recipe.screen.as_member(recipe.seed, 0)
        screen_training, screen_scoring = _measure_speed(workspace, job, options)
        texts = len(plan.get_training_labels(options)) + min(stored, plan.screen_news)
        seconds += texts * (one_member + options.epochs * screen_training)
    ensemble = one_member * min(len(scoring), recipe.keep or len(scoring))
    seconds += ensemble * (len(plan.held_out_news) + holdout if plan.held_out_news else 0)
    if get_champion(workspace) and not find_gate_obstacle(workspace):
        reaching = min(news, _PAST_THE_SCREEN) if recipe.screen else news
        seconds += 2 * (ensemble * (holdout + reaching) + screen_scoring * news)
    return seconds


def format_duration(seconds: float) -> str:
    """Return a duration such as "about 12 minutes", no more exactly than it can be estimated."""
    if seconds < 90:
        return "about a minute"
    return f"about {seconds / 60:.0f} minutes" if seconds < 5400 else f"about {seconds / 3600:.1f} hours"


@reuse_freed_memory()
def _measure_speed(workspace: Workspace, job: Job, options: Member) -> _Speed:
    """Time one network on a batch of labels of the average length."""
    plan, device = job.plan, Device.choose(workspace.settings.device)
    average = np.mean([len(label.text) for label in plan.labels])
    labels = sorted(plan.labels, key=lambda label: abs(len(label.text) - average))[:_TIMED_TEXTS]
    documents = plan.make_tagging(workspace, options).tag_texts_or_raise([label.text for label in labels])
    options = options.model_copy(update={"negatives_per_positive": "all"})
    start = plan.locate_start(workspace, options)
    network = build_network(options, start)
    trainer = Trainer(network, Examples(labels, documents), device)

    def time_per_text(work: Callable[[], object]) -> float:
        work()  # the first call allocates memory and chooses kernels
        started = time.perf_counter()
        work()
        return (time.perf_counter() - started) / len(labels)

    training = time_per_text(lambda: trainer.step(list(range(len(labels)))))
    scorer = SavedNetwork(start) if start else network  # scoring is much faster with its int8 graph
    return _Speed(training, time_per_text(lambda: scorer.predict(documents, plan.recipe.rounds, device)))
