"""Measure how often the audit's 95% intervals contain the true recall and precision.

The labels of Don't Patronize Me (DPM) stand in for the moderator. The scores are a TF-IDF classifier's
out-of-fold probabilities, since the audit needs nothing else from a model.
"""

import argparse
import random
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pcl.evaluation.audit import Answer, estimate_accuracy, find_stratum, keep_pick
from pcl.formats.readers import dpm
from pcl.records.labels import Label
from pcl.stats.rates import Share

THRESHOLD = 0.2


class Paragraph(NamedTuple):
    probability: float
    patronizing: bool

    @property
    def flagged(self) -> bool:
        return self.probability >= THRESHOLD


class Coverage(NamedTuple):
    truth: float
    covered: float  # of the audits that gave an interval
    given: float
    width: float
    mean: float


def score_labels(folder: Path) -> list[Paragraph]:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedKFold, cross_val_predict

    labels = [row for row in dpm.read_labels(folder / dpm.PARAGRAPHS) if isinstance(row, Label)]
    words = TfidfVectorizer(min_df=3, sublinear_tf=True).fit_transform(label.text for label in labels)
    truth, folds = [label.positive for label in labels], StratifiedKFold(5, shuffle=True, random_state=0)
    probabilities = cross_val_predict(LogisticRegression(C=5), words, truth, cv=folds, method="predict_proba")
    return list(map(Paragraph, probabilities[:, 1].tolist(), truth))


def audit(news: Sequence[Paragraph], draws: int, rng: random.Random) -> list[Answer]:
    answers: list[Answer] = []
    while len(answers) < draws:
        paragraph = news[pick := rng.randrange(len(news))]
        if chance := keep_pick(rng, find_stratum(paragraph.probability, paragraph.flagged), len(news)):
            answers.append(Answer(pick, chance, paragraph.probability, paragraph.patronizing))
    return answers


def coverage(news: Sequence[Paragraph], draws: int, audits: int) -> dict[str, Coverage]:
    rng = random.Random(0)
    results = [estimate_accuracy(audit(news, draws, rng), THRESHOLD) for _ in range(audits)]
    hits = sum(row.flagged and row.patronizing for row in news)
    return {
        "recall": _summarize(hits / sum(row.patronizing for row in news), [r.recall for r in results]),
        "precision": _summarize(hits / sum(row.flagged for row in news), [r.precision for r in results]),
    }


def _summarize(truth: float, shares: Sequence[Share | None]) -> Coverage:
    given = [share for share in shares if share]
    return Coverage(
        truth,
        covered=statistics.mean(share.low <= truth <= share.high for share in given),
        given=len(given) / len(shares),
        width=statistics.mean(share.high - share.low for share in given),
        mean=statistics.mean(share.value for share in given),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with the Don't Patronize Me files")
    parser.add_argument("--audits", type=int, default=2000, help="for each size")
    options = parser.parse_args()
    dense = score_labels(options.folder)
    # Real news has far fewer positives, so each true negative is repeated ten times.
    sparse = dense + [row for row in dense if not row.patronizing and not row.flagged] * 9
    print(f"{'':30}" + "".join(f"{name:>9}" for name in Coverage._fields))
    for name, news in (("DPM", dense), ("diluted", sparse)):
        for draws in (50, 200, 1000):
            for measure, summary in coverage(news, draws, options.audits).items():
                print(
                    f"{name:8}{draws:4} draws, {measure:10}" + "".join(f"{value:9.3f}" for value in summary)
                )


if __name__ == "__main__":
    main()
