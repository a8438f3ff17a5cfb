"""Turn trained members into the folder of a model version.

Calibration, thresholds and cuts are fitted out of fold: on predictions for labels that a member did not train
on.
"""

import json
import shutil
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from importlib.metadata import version as installed
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pcl import bundled
from pcl.config.recipes.schema import Member, Roberta
from pcl.db.labels import DECISION_KEY
from pcl.evaluation.metrics import measure
from pcl.models.artifact import manifest
from pcl.models.artifact.load import read_reasons
from pcl.records.labels import Label
from pcl.services.training.plan import Plan
from pcl.stats.arrays import Floats, Logits, get_truth
from pcl.stats.calibration import Calibration, pool_draws
from pcl.stats.goals import Validation
from pcl.stats.pooling import OutOfFold, combine_logits
from pcl.stats.reasons import Reasons
from pcl.stats.thresholds import fit_decision
from pcl.stats.word_filter import WordFilter
from pcl.text.words import fingerprint

_ENOUGH_WITH_CATEGORIES = 30


@dataclass(frozen=True)
class Trained:
    """A saved network, its validation labels, and its logits for them."""

    options: Member
    folder: Path
    labels: list[Label]
    logits: Logits
    news: Logits | None = None  # for the plan's held-out news


class Screened(NamedTuple):
    """A saved screen, and each stage's logits for the best member's validation labels and held-out news."""

    folder: Path
    word_filter: WordFilter | None
    stages: list[Floats]


class _Sample(NamedTuple):
    """What a calibration is fitted on. A row may stand for several texts."""

    logits: Floats
    truth: Floats
    weights: Floats | None


def write_version(
    folder: Path,
    created: datetime,
    plan: Plan,
    members: list[Trained],
    screen: Screened | None,
    holdout: Mapping[str, float] | None = None,
    start_folder: Path | None = None,
) -> None:
    """Fit calibration and thresholds, and write them to `folder` with the networks and a manifest.

    `members` must be sorted best first. `holdout` has the ensemble's logit for each decided text there.
    `start_folder` is that of the version that the training started from.
    """
    by_size = [
        OutOfFold.gather((member.labels, member.logits) for member in members[:size])
        for size in range(1, len(members) + 1)
    ]
    samples = [
        _add_held_out_news(plan, pool.labels, pool.logits, _pool_news(members[:size]))
        for size, pool in enumerate(by_size, 1)
    ]
    *smaller, (calibration, threshold) = (
        fit_decision(sample.logits, sample.truth, plan.recipe.threshold, sample.weights) for sample in samples
    )
    whole = by_size[-1]
    own, probabilities = plan.are_own(whole.labels), calibration(whole.logits)
    flags = probabilities >= threshold
    reasons = _keep_reasons(Reasons.fit(whole, flags), whole, members, start_folder)
    validation = Validation(truth=whole.truth[own].tolist(), probabilities=probabilities[own].tolist())

    names = [f"{rank}-{member.options.family}" for rank, member in enumerate(members, 1)]
    for name, member in zip(names, members, strict=True):
        shutil.copytree(member.folder, folder / name)
    stage_calibrations: list[manifest.Fitted | None] = [None, None]
    if screen:
        shutil.copytree(screen.folder, folder / manifest.SCREEN)
        if screen.word_filter:
            screen.word_filter.save(folder / manifest.WORD_FILTER)
        labels, by_label = members[0].labels, dict(zip(whole.labels, probabilities, strict=True))
        by_ensemble = np.append([by_label[label] for label in labels], calibration(_pool_news(members)))
        for number, logits in enumerate(screen.stages):
            fitted = Calibration.fit(*_add_held_out_news(plan, labels, *np.split(logits, [len(labels)])))
            stage_calibrations[number] = asdict(fitted)
            pairs = validation.rechecked if number else validation.screened
            pairs += zip(fitted(logits).tolist(), by_ensemble.tolist(), strict=True)
    (folder / manifest.VALIDATION).write_text(validation.model_dump_json(), encoding="utf-8")

    decided = {
        label.text: logit
        for label, logit in zip(whole.labels, whole.logits, strict=True)
        if label.key.startswith(DECISION_KEY)
    }
    if decided := decided | dict(holdout or {}):
        scores = zip(
            map(fingerprint, decided), calibration(np.array([*decided.values()])).tolist(), strict=True
        )
        (folder / manifest.DECISION_SCORES).write_text(json.dumps(dict(scores)), encoding="utf-8")

    sides = plan.list_label_roles(member.options for member in members)
    listing = {label.key: f"{label.grade} {side}" for label, side in zip(plan.labels, sides, strict=True)}
    if plan.start:
        listing = {key: f"{grade} train" for key, grade in plan.start.learnt.items()} | listing
    lines = (f"{key} {grade_and_side}\n" for key, grade_and_side in listing.items())
    (folder / manifest.LABELS).write_text("".join(lines), encoding="utf-8")
    counts = Counter(sides)
    description = manifest.Manifest(
        version=folder.name,
        created_at=created,
        recipe=plan.recipe,
        members=names,
        taggers={source: plan.taggers[source] for member in members for source in member.options.knowledge},
        calibration=asdict(calibration),
        threshold=threshold,
        smaller=[(asdict(fitted), cut) for fitted, cut in smaller],
        categories={name: (asdict(fitted), cut) for name, (fitted, cut) in reasons.categories.items()},
        word_cut=reasons.word_cut,
        screen_calibration=stage_calibrations[0],
        recheck_calibration=stage_calibrations[1],
        labels={"digest": plan.digest, **{side: counts[side] for side in ("train", "validation", "both")}},
        validation=asdict(measure(whole.truth[own], probabilities[own], flags[own])),
        environment={name: installed(name) for name in ("pcl-moderation", "torch", "transformers")},
        checksums=manifest.compute_checksums(folder),
    )
    (folder / manifest.FILE).write_text(description.model_dump_json(indent=2), encoding="utf-8")


def _add_held_out_news(plan: Plan, labels: list[Label], logits: Floats, news: Floats) -> _Sample:
    """Return the user's own validation labels, with as much unflagged news as surrounds that many flags."""
    own = plan.are_own(labels)
    logits, truth = logits[own], get_truth(labels)[own].astype(float)
    if not plan.held_out_news:
        return _Sample(logits, truth, None)
    decisions = sum(label.key.startswith(DECISION_KEY) for label in labels)
    return _Sample(
        np.append(logits, news),
        np.append(truth, np.array([each.probability for each in plan.held_out_news])),
        np.append(np.ones(len(truth)), [max(decisions, 1) * each.weight for each in plan.held_out_news]),
    )


def _pool_news(networks: list[Trained]) -> Floats:
    outputs = [each.news for each in networks if each.news]
    return pool_draws(combine_logits(outputs).draws) if outputs else np.empty(0)


def _keep_reasons(
    reasons: Reasons, validation: OutOfFold, members: list[Trained], start_folder: Path | None
) -> Reasons:
    """Keep the starting model's cuts for categories and highlights, if too few labels have any to fit on."""
    options = [member.options for member in members]
    if not all(isinstance(each, Roberta) and each.starts_trained for each in options):
        return reasons
    inherited = read_reasons(manifest.Manifest.read(start_folder or bundled.FOLDER))
    with_categories = sum(bool(label.categories) for label in validation.labels)
    if with_categories < _ENOUGH_WITH_CATEGORIES and any(each.category_loss for each in options):
        reasons = replace(reasons, categories=inherited.categories or reasons.categories)
    return replace(reasons, word_cut=inherited.word_cut) if reasons.word_cut is None else reasons
