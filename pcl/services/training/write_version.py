"""Turn trained members into the folder of a model version.

Calibration, thresholds and cuts are fitted out of fold: on predictions for labels that a member did not train
on.
"""

import shutil
from collections import Counter
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from importlib.metadata import version as installed
from pathlib import Path

from pcl import bundled
from pcl.config.recipes.schema import Member, Roberta
from pcl.evaluation.metrics import measure
from pcl.models.artifact import manifest
from pcl.models.artifact.load import read_reasons
from pcl.records.labels import Label
from pcl.services.training.plan import Plan
from pcl.stats.arrays import Logits, get_truth
from pcl.stats.calibration import Calibration
from pcl.stats.goals import Validation
from pcl.stats.pooling import OutOfFold
from pcl.stats.reasons import Reasons
from pcl.stats.thresholds import Unflagged, fit_decision, raise_threshold


@dataclass(frozen=True)
class Trained:
    """A saved network, its validation labels, and its logits for them."""

    options: Member
    folder: Path
    labels: list[Label]
    logits: Logits


def write_version(
    folder: Path,
    created: datetime,
    plan: Plan,
    members: list[Trained],
    screen: Trained | None,
    news: Unflagged | None,
) -> None:
    """Fit calibration and thresholds, and write them to `folder` with the networks and a manifest.

    `members` must be sorted best first. With `news`, the threshold is raised if the model would flag too much
    of it.
    """
    by_size = [
        OutOfFold.gather((member.labels, member.logits) for member in members[:size])
        for size in range(1, len(members) + 1)
    ]
    own_by_size = [plan.are_own(pool.labels) for pool in by_size]
    *smaller, (calibration, threshold) = (
        fit_decision(pool.logits[own], pool.truth[own], plan.recipe.threshold)
        for pool, own in zip(by_size, own_by_size, strict=True)
    )
    whole, own = by_size[-1], own_by_size[-1]
    probabilities = calibration(whole.logits)
    if news:
        threshold = raise_threshold(threshold, probabilities[own], calibration(news.logits), news.flags)
    flags = probabilities >= threshold
    reasons = _add_bundled_reasons(Reasons.fit(whole, flags), members)
    validation = Validation(truth=whole.truth[own].tolist(), probabilities=probabilities[own].tolist())

    names = [f"{rank}-{member.options.family}" for rank, member in enumerate(members, 1)]
    for name, member in zip(names, members, strict=True):
        shutil.copytree(member.folder, folder / name)
    screen_calibration = None
    if screen:
        shutil.copytree(screen.folder, folder / manifest.SCREEN)
        rows = plan.are_own(screen.labels)
        screen_calibration = Calibration.fit(screen.logits.plain[rows], get_truth(screen.labels)[rows])
        by_ensemble = dict(zip(whole.labels, probabilities.tolist(), strict=True))
        by_screen = screen_calibration(screen.logits.plain).tolist()
        validation.screened = list(
            zip(by_screen, [by_ensemble[label] for label in screen.labels], strict=True)
        )
    (folder / manifest.VALIDATION).write_text(validation.model_dump_json(), encoding="utf-8")

    sides = plan.list_label_roles(member.options for member in members)
    listing = (f"{label.key} {label.grade} {side}\n" for label, side in zip(plan.labels, sides, strict=True))
    (folder / "labels.txt").write_text("".join(listing), encoding="utf-8")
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
        screen_calibration=asdict(screen_calibration) if screen_calibration else None,
        labels={"digest": plan.digest, **{side: counts[side] for side in ("train", "validation", "both")}},
        validation=asdict(measure(whole.truth[own], probabilities[own], flags[own])),
        environment={name: installed(name) for name in ("pcl-moderation", "torch", "transformers")},
        checksums=manifest.compute_checksums(folder),
    )
    (folder / manifest.FILE).write_text(description.model_dump_json(indent=2), encoding="utf-8")


def _add_bundled_reasons(reasons: Reasons, members: list[Trained]) -> Reasons:
    """Keep the bundled model's categories and highlights if the labels have none to fit cuts on."""
    options = [member.options for member in members]
    if not all(isinstance(each, Roberta) and each.starts_trained for each in options):
        return reasons
    inherited = read_reasons(manifest.Manifest.read(bundled.FOLDER))
    if not reasons.categories and any(each.category_loss for each in options):
        reasons = replace(reasons, categories=inherited.categories)
    return replace(reasons, word_cut=inherited.word_cut) if reasons.word_cut is None else reasons
