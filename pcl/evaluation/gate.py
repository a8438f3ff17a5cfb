"""The checks that a challenger has to pass to take the champion's place."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.stats import binomtest

from pcl.evaluation.fairness import rows_by_community
from pcl.evaluation.metrics import f1_of
from pcl.evaluation.predictions import Predictions
from pcl.evaluation.significance import share_of_wins
from pcl.stats.arrays import Bools
from pcl.stats.rates import Rate

MIN_PER_CLASS = 20
MIN_SHARE_OF_WINS = 0.9
_BY_CHANCE = 0.01  # small, since there are a dozen communities to be unlucky in
_POSITIVES_FOR_F1 = 5
_RESAMPLES = 1000


class Check(NamedTuple):
    name: str
    passed: bool
    finding: str


def enough_labels(truth: Bools) -> Check:
    positives, negatives = int(truth.sum()), len(truth) - int(truth.sum())
    return Check(
        "Enough labels",
        min(positives, negatives) >= MIN_PER_CLASS,
        f"the holdout has {positives:,} patronizing and {negatives:,} other paragraphs, "
        f"and comparing models needs {MIN_PER_CLASS} of each",
    )


def better_overall(ours: Predictions, theirs: Predictions) -> Check:
    wins = share_of_wins(ours.truth, ours.probabilities, theirs.probabilities)
    return Check(
        "Better overall",
        wins >= MIN_SHARE_OF_WINS,
        f"its average precision on the holdout is {ours.metrics().average_precision:.3f} against "
        f"{theirs.metrics().average_precision:.3f}, and higher in {wins:.0%} of resamples "
        f"({MIN_SHARE_OF_WINS:.0%} are needed)",
    )


def no_community_worse(ours: Predictions, theirs: Predictions) -> Check:
    faults = [
        f"{'no community' if community == 'none' else community} ({fault})"
        for community, inside in rows_by_community(ours.labels).items()
        for fault in _clear_losses(ours.truth[inside], ours.flags[inside], theirs.flags[inside])
    ]
    finding = f"it is clearly worse on text about {', '.join(faults)}" if faults else "none is clearly worse"
    return Check("Communities", not faults, finding)


def steady_volume(ours: Rate, theirs: Rate) -> Check:
    if not ours.total:
        return Check("Flag volume", True, "there is no news to try it on")
    counts = f"it flags {ours.hits:,} of {ours.total:,} recent paragraphs, and the champion {theirs.hits:,}"
    change = ours.change_from(theirs)
    return Check("Flag volume", not change, f"{counts}, which is a {change}" if change else counts)


def _clear_losses(truth: Bools, ours: Bools, theirs: Bools) -> Iterator[str]:
    """Errors tell where there are few positives. F1 tells when flags stop altogether, wrong ones included."""
    broken, mended = (int(((a != truth) & (b == truth)).sum()) for a, b in ((ours, theirs), (theirs, ours)))
    if broken and binomtest(broken, broken + mended, alternative="greater").pvalue < _BY_CHANCE:
        yield f"{broken} new errors against {mended} mended"
    elif truth.sum() >= _POSITIVES_FOR_F1:
        draws = np.random.default_rng(0).integers(len(truth), size=(_RESAMPLES, len(truth)))
        if np.mean([f1_of(truth[at], ours[at]) >= f1_of(truth[at], theirs[at]) for at in draws]) < _BY_CHANCE:
            yield f"F1 {f1_of(truth, ours):.2f} against {f1_of(truth, theirs):.2f}"
