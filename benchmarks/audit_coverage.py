"""How often the audit's 95% intervals hold the true recall and precision, with DPM's labels as the moderator.

The scores are a TF-IDF classifier's, out of fold: the audit asks nothing of a model but a probability.
"""

import argparse
import random
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pcl.evaluation.audit import Answer, Share, estimate, keep, stratum
from pcl.formats.readers import dpm
from pcl.records.labels import Label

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


def scored(folder: Path) -> list[Paragraph]:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedKFold, cross_val_predict

    labels = [each for each in dpm.read_labels(folder / dpm.PARAGRAPHS) if isinstance(each, Label)]
    words = TfidfVectorizer(min_df=3, sublinear_tf=True).fit_transform(label.text for label in labels)
    truth, folds = [label.positive for label in labels], StratifiedKFold(5, shuffle=True, random_state=0)
    found = cross_val_predict(LogisticRegression(C=5), words, truth, cv=folds, method="predict_proba")
    return list(map(Paragraph, found[:, 1].tolist(), truth))


def audit(news: Sequence[Paragraph], draws: int, rng: random.Random) -> list[Answer]:
    answers: list[Answer] = []
    while len(answers) < draws:
        each = news[pick := rng.randrange(len(news))]
        if chance := keep(rng, stratum(each.probability, each.flagged), len(news)):
            answers.append(Answer(pick, chance, each.flagged, each.patronizing))
    return answers


def coverage(news: Sequence[Paragraph], draws: int, audits: int) -> dict[str, Coverage]:
    rng = random.Random(0)
    results = [estimate(audit(news, draws, rng)) for _ in range(audits)]
    hits = sum(each.flagged and each.patronizing for each in news)
    return {
        "recall": _summary(hits / sum(each.patronizing for each in news), [r.recall for r in results]),
        "precision": _summary(hits / sum(each.flagged for each in news), [r.precision for r in results]),
    }


def _summary(truth: float, shares: Sequence[Share | None]) -> Coverage:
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
    dense = scored(options.folder)
    # Everyday news has far less to find: here each rightly cleared paragraph stands ten times.
    sparse = dense + [each for each in dense if not each.patronizing and not each.flagged] * 9
    print(f"{'':30}" + "".join(f"{name:>9}" for name in Coverage._fields))
    for name, news in (("DPM", dense), ("diluted", sparse)):
        for draws in (50, 200, 1000):
            for measure, found in coverage(news, draws, options.audits).items():
                print(f"{name:8}{draws:4} draws, {measure:10}" + "".join(f"{each:9.3f}" for each in found))


if __name__ == "__main__":
    main()
