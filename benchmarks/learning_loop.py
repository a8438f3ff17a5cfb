"""Measure whether a newsroom's own decisions improve on the starter model.

`python -m benchmarks.learning_loop DPM_FOLDER PLOT.png [RECIPE]` needs a new PCL_HOME. Each round ingests a
part of DPM's training split as news, decides every flag by its label, and trains a new version. The dev split
is never stored, so neither training nor the gate sees it.
"""

import logging
import random
import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.support import corpora
from pcl.config.recipes import load_recipe
from pcl.evaluation.metrics import compute_f1, measure
from pcl.evaluation.significance import bootstrap_win_rate
from pcl.formats.readers import dpm
from pcl.records.labels import Label
from pcl.services.review.decisions import Decision, Rules, record_decision
from pcl.services.review.paragraphs import read_paragraph
from pcl.services.review.queue import Item, claim_next_item
from pcl.services.scoring.model import Model
from pcl.services.scoring.score_stored import score_paragraphs
from pcl.services.training.train import train_challenger
from pcl.services.versions.registry import get_champion
from pcl.services.workspace import Workspace, open_workspace
from pcl.stats.arrays import Floats, get_truth
from pcl.text.words import fingerprint

ROUNDS = 3
RECIPE = str(Path(__file__).parent / "experiments" / "loop.toml")


def review(workspace: Workspace, labels: dict[str, Label], rules: Rules) -> int:
    count = 0
    while isinstance(item := claim_next_item(workspace, "simulation", None, rules), Item):
        with workspace.db.read() as connection:
            label = labels.get(fingerprint(read_paragraph(connection, item.passage.id)["text"]))
        if label is None:  # ingest split or cleaned the text
            decision = Decision(item.passage.id, "unsure")
        else:
            decision = Decision(item.passage.id, "confirmed" if label.positive else "dismissed")
        record_decision(workspace, "simulation", decision, rules=rules)
        count += 1
    return count


class Dev:
    """Measures versions on the dev split, and compares each with the first."""

    def __init__(self, workspace: Workspace, labels: list[Label]) -> None:
        self.workspace, self.labels, self.truth = workspace, labels, get_truth(labels)
        self.measured: list[Floats] = []

    def f1(self, version: str) -> tuple[float, float, float]:
        """Return the version's F1 and its 95% bootstrap interval, and print its other metrics."""
        scores = Model(self.workspace, version).score(label.text for label in self.labels)
        flags = np.array([score.flagged is True for score in scores])
        self.measured.append(probabilities := np.array([score.probability or 0 for score in scores]))
        draws = np.random.default_rng(0).integers(len(flags), size=(1000, len(flags)))
        low, high = np.percentile([compute_f1(self.truth[rows], flags[rows]) for rows in draws], [2.5, 97.5])
        metrics = measure(self.truth, probabilities, flags)
        wins = bootstrap_win_rate(self.truth, probabilities, self.measured[0])
        print(f"  Dev F1 {metrics.f1:.3f} ({low:.3f} to {high:.3f}), with {flags.sum()} flags: {metrics}")
        print(f"  Its average precision beats the starter's in {wins:.0%} of resamples.", flush=True)
        return metrics.f1, low, high


def plot(rounds: list[tuple[int, bool, float, float, float]], path: str) -> None:
    decisions, promoted, f1, low, high = map(np.array, zip(*rounds, strict=True))
    axes = (figure := Figure(figsize=(6.4, 3.4), dpi=130, layout="constrained")).subplots()
    champion_f1 = f1[np.maximum.accumulate(np.where(promoted, np.arange(len(f1)), 0))]
    axes.step(decisions, champion_f1, where="post", color="#1f5f8b", label="The champion")
    axes.vlines(decisions, low, high, color="#b8c2cc", label="95% interval", zorder=1)
    for rows, fill, name in ((promoted, "#1f5f8b", "Promoted"), (~promoted, "white", "Refused")):
        if rows.any():
            axes.scatter(decisions[rows], f1[rows], c=fill, edgecolors="#1f5f8b", label=name, zorder=3)
    for x, y in zip(decisions, f1, strict=True):
        axes.annotate(f"{y:.3f}", (x, y), xytext=(5, 5), textcoords="offset points")
    axes.set(xlabel="Decisions so far", ylabel="F1 on DPM dev", xticks=decisions, xmargin=0.1)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    figure.savefig(path)


def main(folder: str, picture: str, recipe: str = RECIPE) -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("pcl").setLevel(logging.INFO)
    labels = [row for row in dpm.read_labels(Path(folder) / dpm.PARAGRAPHS) if isinstance(row, Label)]
    dev, news = ([label for label in labels if label.split == side] for side in ("holdout", "train"))
    random.Random(0).shuffle(news)
    answers = {fingerprint(label.text): label for label in news}
    rules = Rules(second_share=0, rng=random.Random(0))
    with open_workspace() as workspace:
        starter = get_champion(workspace) or train_challenger(workspace, load_recipe("starter")).version
        on_dev = Dev(workspace, dev)
        rounds, decided = [(0, True, *on_dev.f1(starter))], 0
        for number in range(ROUNDS):
            corpora.store(workspace, [label.text for label in news[number::ROUNDS]], f"round-{number}")
            scored = score_paragraphs(workspace)
            decided += review(workspace, answers, rules)
            verdict = train_challenger(workspace, load_recipe(recipe))
            print(f"Round {number + 1}: {scored}; {decided} decisions so far.", *verdict.checks, sep="\n  ")
            rounds.append((decided, verdict.promoted, *on_dev.f1(verdict.version)))
            plot(rounds, picture)


if __name__ == "__main__":
    main(*sys.argv[1:])
