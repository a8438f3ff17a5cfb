"""Accuracy, reasons, fairness and queue orders on the official dev split, with 95% bootstrap intervals.

`python -m benchmarks.accuracy DPM_FOLDER NEWS_FOLDER [RECIPE…]` works in PCL_HOME, which should be new.
It trains each recipe that has no version there yet.
"""

import logging
import sys
from pathlib import Path

import numpy as np

from benchmarks.support import corpora
from benchmarks.support.queue_orders import f1_after_review
from pcl.config.recipes import load_recipe
from pcl.evaluation.predictions import Predictions
from pcl.services.labels.datasets import import_labels
from pcl.services.scoring.evaluate import predict_holdout
from pcl.services.scoring.model import Model
from pcl.services.training.gate import run_gate
from pcl.services.training.train import train_version
from pcl.services.versions.registry import get_champion, list_versions
from pcl.services.workspace import Workspace, open_workspace

RESAMPLES = 400
MEASURES = ("f1", "precision", "recall", "average_precision", "auroc", "calibration_error")


def compute_figures(predictions: Predictions) -> dict[str, float]:
    metrics = predictions.metrics()
    overall = {name: getattr(metrics, name) for name in MEASURES}
    orders = {
        "probability": predictions.probabilities,
        "uncertainty": np.array([score.uncertainty for score in predictions.scores]),
        "random": None,
    }
    reviewed = {
        f"f1 after reviewing {share:.0%} by {order}": f1_after_review(
            predictions.truth, predictions.flags, priority, share
        )
        for share in (0.05, 0.1)
        for order, priority in orders.items()
    }
    return overall | predictions.reason_metrics() | predictions.screen_metrics() | reviewed


def report(predictions: Predictions) -> None:
    count, rng = len(predictions.labels), np.random.default_rng(0)
    resampled = [
        compute_figures(predictions.take(rng.integers(count, size=count).tolist())) for _ in range(RESAMPLES)
    ]
    for name, value in compute_figures(predictions).items():
        low, high = np.percentile([sample[name] for sample in resampled], [2.5, 97.5])
        print(f"{name.replace('_', ' '):40}{value:.3f} ({low:.3f} to {high:.3f})")
    print("F1 by category:", {name: round(f1, 3) for name, f1 in predictions.f1_by_category().items()})
    print("F1 by ensemble size:", np.round(predictions.f1_by_size, 3))
    for community, false_flags, recall in predictions.by_community():
        print(f"{community:16}false-positive rate {false_flags}, recall {recall}")
    flagged = [text for neutral in predictions.neutral for text in neutral.flagged]
    highest = max(neutral.highest_probability for neutral in predictions.neutral)
    total = sum(neutral.sentences for neutral in predictions.neutral)
    print(f"Neutral sentences flagged: {len(flagged)} of {total}", *flagged, sep="\n  ")
    print(f"Their highest probability is {highest:.3f}, and the threshold {predictions.threshold:.3f}.")


def find_or_train_version(workspace: Workspace, recipe: str) -> str:
    versions = [row["version"] for row in list_versions(workspace) if row["recipe"] == recipe]
    return versions[-1] if versions else train_version(workspace, load_recipe(recipe))


def main(dpm: str, news: str, *recipes: str) -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("pcl").setLevel(logging.INFO)
    for_screen, others = corpora.news(Path(news))
    with open_workspace() as workspace:
        import_labels(workspace, [Path(dpm)])
        corpora.store(workspace, for_screen)
        for recipe in recipes or ("default", "large"):
            version = find_or_train_version(workspace, recipe)
            if get_champion(workspace) is None:
                run_gate(workspace, version)
            print(f"\n{recipe}, version {version}", flush=True)
            report(predict_holdout(workspace, version, in_full=True))
            if recipe == "default":
                sys.stdout.flush()
                scores = Model(workspace, version).score([*for_screen, *others])
                flags = [score for score in scores if score.flagged]
                print(
                    f"News: {len(flags)} flags in {len(scores):,} paragraphs, {len(flags) / len(scores):.2%}."
                )
                quoted, named = (
                    sum(bool(flag.quoted) for flag in flags),
                    sum(bool(flag.communities) for flag in flags),
                )
                print(f"Of those, {quoted} are in a quotation and {named} name a community.")


if __name__ == "__main__":
    main(*sys.argv[1:])
