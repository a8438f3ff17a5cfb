"""Measure what simulated desks gain from `pcl learn`, starting from the bundled model.

`python -m benchmarks.learning_loop DPM_FOLDER PLOT.png` simulates the desks on DPM's training split, and
measures on dev. The model's outputs are computed once, and kept in the user's cache folder.

`python -m benchmarks.learning_loop DPM_FOLDER --retrain` needs a new PCL_HOME. It makes 1,000 decisions in
the real queue, and times `pcl learn` and `pcl retrain`.
"""

import logging
import random
import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.support import corpora
from benchmarks.support.desks import STANDARDS, STEPS, Desk, Step, decide
from benchmarks.support.outputs import load_corpora
from pcl.formats.readers import dpm
from pcl.records.labels import Label
from pcl.services.review.decisions import Rules
from pcl.services.scoring.evaluate import predict
from pcl.services.scoring.model import Model
from pcl.services.scoring.score_stored import score_paragraphs
from pcl.services.versions.install import ensure_champion
from pcl.services.versions.registry import get_champion, list_versions
from pcl.services.workspace import Workspace, open_workspace
from pcl.stats.arrays import Floats
from pcl.text.words import fingerprint

SEEDS = 5
CARELESS_SHARES = (0.0, 0.1)  # of decisions that get the opposite verdict
CLEARLY = 0.01  # in average precision

Runs = list[list[Step]]  # by seed, then by step
_COLUMNS = {count: column for column, count in enumerate((0, *STEPS))}


def tabulate(runs: Runs, name: str) -> Floats:
    """Return one field of every step: [seeds, steps]."""
    return np.array([[getattr(step, name) for step in run] for run in runs], dtype=float)


def describe_desk(runs: Runs) -> Iterator[str]:
    precision, wrong = tabulate(runs, "average_precision"), tabulate(runs, "wrong_flags")
    gains, right = precision - precision[:, :1], tabulate(runs, "flags") - wrong
    yield f"At first: AP {precision[0, 0]:.3f}, {wrong[0, 0]:.0f} wrong flags and {right[0, 0]:.0f} right"
    for count in (50, 100, 300):
        column = _COLUMNS[count]
        gain = (
            f"{gains[:, column].mean():+.3f} ({gains[:, column].min():+.3f} to {gains[:, column].max():+.3f})"
        )
        flags = f"{wrong[:, column].mean():.0f} wrong flags (at most {wrong[:, column].max():.0f})"
        yield f"After {count}: AP {gain}, {flags} and {right[:, column].mean():.0f} right"
    yield f"Largest fall in AP: {-gains.min():.3f} from the start, {-np.diff(precision).min():.3f} in a step"
    errors = (tabulate(runs, "stated_precision") - tabulate(runs, "precision"))[:, _COLUMNS[100] :]
    yield (
        f"Stated less true precision, from 100 decisions: {errors.mean():+.3f} on average, "
        f"{errors.min():+.3f} to {errors.max():+.3f}; "
        f"within 0.10 in {np.sum(abs(errors) <= 0.1)} of {errors.size}"
    )


def describe_checks(runs: Runs) -> Iterator[str]:
    gains, promoted = (tabulate(runs, name)[:, 1:] for name in ("challenger_gain", "promoted"))
    yield f"{promoted.sum():.0f} of {promoted.size} challengers were promoted"
    for name, chosen in (
        ("worse at all", gains < 0),
        (f"worse by over {CLEARLY}", gains < -CLEARLY),
        (f"worse by over {2 * CLEARLY}", gains < -2 * CLEARLY),
        (f"better by over {CLEARLY}", gains > CLEARLY),
    ):
        yield f"Of {chosen.sum()} whose AP was {name}, {promoted[chosen].sum():.0f} were promoted"
    kept, flags = tabulate(runs, "flags_past_the_screen"), tabulate(runs, "flags")
    cleared = tabulate(runs, "screened_out")
    yield (
        f"The screen keeps {kept[:, 1:].sum() / flags[:, 1:].sum():.2%} of the flags (at least "
        f"{(kept / flags).min():.1%}), and clears {cleared[:, 1:].mean():.0%} of dev "
        f"({cleared[0, 0]:.0%} at first)"
    )


def plot(results: dict[tuple[str, float], Runs], path: str) -> None:
    figure = Figure(figsize=(9, 5), dpi=120, layout="constrained")
    grid, counts = figure.subplots(2, len(STANDARDS), sharex=True, sharey="row"), list(_COLUMNS)
    for (standard, careless), runs in results.items():
        column = grid[:, list(STANDARDS).index(standard)]
        label, colour = (
            (f"{careless:.0%} careless", "#c2481d") if careless else ("Careful decisions", "#1f5f8b")
        )
        for axes, name in zip(column, ("average_precision", "wrong_flags"), strict=True):
            values = tabulate(runs, name)
            axes.plot(counts, values.mean(axis=0), ".--" if careless else ".-", color=colour, label=label)
            axes.fill_between(counts, values.min(axis=0), values.max(axis=0), color=colour, alpha=0.15, lw=0)
            axes.spines[["top", "right"]].set_visible(False)
            axes.grid(axis="y", alpha=0.25)
        column[0].set_title(standard)
        column[1].set_xlabel("Decisions")
    grid[0, 0].set_ylabel("Average precision on dev")
    grid[1, 0].set(ylabel="Wrong flags on dev", ylim=0)
    title = f"Mean and range of {SEEDS} seeds"
    figure.legend(
        *grid[0, 0].get_legend_handles_labels(),
        loc="outside lower center",
        ncols=2,
        frameon=False,
        title=title,
    )
    figure.savefig(path)


def simulate_desks(workspace: Workspace, news: list[Label], dev: list[Label], picture: str) -> None:
    base, news_corpus, dev_corpus = load_corpora(workspace, news, dev)
    results = {}
    for standard, careless in product(STANDARDS, CARELESS_SHARES):
        desks = (Desk(base, news_corpus, standard, careless, seed) for seed in range(SEEDS))
        results[standard, careless] = runs = [list(desk.run(dev_corpus)) for desk in desks]
        print(f"{standard}, {careless:.0%} careless", *describe_desk(runs), sep="\n  ", flush=True)
    print("All desks", *describe_checks([run for runs in results.values() for run in runs]), sep="\n  ")
    plot(results, picture)


def time_commands(workspace: Workspace, news: list[Label], dev: list[Label]) -> None:
    """Run the real commands at a desk with DPM's labels. News arrives in parts, as the queue empties."""
    answers, rules = (
        {fingerprint(label.text): label.positive for label in news},
        Rules(second_share=0, rng=random.Random(0)),
    )
    random.Random(0).shuffle(news)
    ensure_champion(workspace)
    for part, decided, count in ((news[:1500], 0, 100), (news[1500:], 100, 1000)):
        corpora.store(workspace, [label.text for label in part], f"news-{count}")
        score_paragraphs(workspace)
        decide(workspace, answers, count - decided, rules)
        seconds, _ = corpora.time_pcl(workspace, "learn")
        print(f"`pcl learn` took {seconds:.0f} s at {count:,} decisions.", flush=True)
    seconds, _ = corpora.time_pcl(workspace, "retrain")
    version = list_versions(workspace)[-1]["version"]
    outcome = "promoted" if version == get_champion(workspace) else "refused"
    print(f"`pcl retrain` took {seconds / 60:.1f} minutes, and the gate {outcome} {version}.", flush=True)
    print(f"On dev: {predict(Model(workspace, version), dev).metrics()}")


def main(folder: str, picture_or_option: str) -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("pcl").setLevel(logging.INFO)
    labels = [row for row in dpm.read_labels(Path(folder) / dpm.PARAGRAPHS) if isinstance(row, Label)]
    dev, news = ([label for label in labels if label.split == side] for side in ("holdout", "train"))
    with open_workspace() as workspace:
        if picture_or_option == "--retrain":
            time_commands(workspace, news, dev)
        else:
            simulate_desks(workspace, news, dev, picture_or_option)


if __name__ == "__main__":
    main(*sys.argv[1:])
