import numpy as np
import pytest

from pcl.evaluation import gate
from pcl.evaluation.predictions import Predictions
from pcl.records.labels import Label
from pcl.records.scores import Score
from pcl.stats.rates import Rate

LABELS = [
    Label(str(n), str(n), "Text.", 4 * (n % 100 < 12), community)
    for n, community in enumerate(["refugee"] * 100 + ["women"] * 100)
]
RIGHT = np.array([label.positive for label in LABELS])


def predictions(wrong):
    flags = RIGHT ^ np.isin(np.arange(len(LABELS)), wrong)
    return Predictions("v", LABELS, [Score(float(flag), flagged=bool(flag)) for flag in flags], 0.5, [])


@pytest.mark.parametrize(
    ("ours", "theirs", "fault"),
    [
        (range(20, 32), range(120, 160), "refugee (12 new errors against 0 fixed)"),
        (range(100, 112), range(120, 130), "women (F1 0.00 against 0.71)"),
        (range(20, 23), [], None),
    ],
    ids=["false flags", "no flags at all", "within chance"],
)
def test_a_community_may_not_be_clearly_worse(ours, theirs, fault):
    check = gate.check_communities(predictions(ours), predictions(theirs))
    assert check.passed == (fault is None)
    assert check.finding.endswith(fault or "none is clearly worse")


@pytest.mark.parametrize(
    ("ours", "theirs", "total", "passes"),
    [(25, 15, 5000, True), (100, 15, 5000, False), (0, 30, 5000, False), (3, 0, 40, True), (0, 0, 0, True)],
)
def test_the_volume_may_not_flood_or_collapse(ours, theirs, total, passes):
    assert gate.check_flag_volume(Rate(ours, total), Rate(theirs, total)).passed == passes


def test_too_few_positives_are_no_evidence():
    assert [gate.check_enough_labels(RIGHT[:size]).passed for size in (100, 200)] == [False, True]
