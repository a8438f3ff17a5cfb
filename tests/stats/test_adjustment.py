import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

from pcl.stats.adjustment import Adjustment, Sample, allow_for_slips, fit_adjustment


def make_sample(count, seed):
    """Flags of 20 random words. Every second one also says "shelter"."""
    rng = np.random.default_rng(seed)
    words = (" ".join(f"word{n}" for n in rng.integers(3000, size=20)) for _ in range(count))
    texts = [text + " shelter" * (row % 2) for row, text in enumerate(words)]
    return Sample(texts, expit(rng.normal(0.5, 0.7, count)), rng.normal(3, 1, (count, 8)))


def fit(sample, confirmed):
    return fit_adjustment(sample, confirmed, sample.texts)


@pytest.mark.parametrize(
    "standard",
    [
        lambda sample: np.array(["shelter" in text for text in sample.texts]),
        lambda sample: sample.vectors[:, 0] > 3,
    ],
)
def test_it_learns_from_words_and_from_vectors(standard, tmp_path):
    decided, unseen = make_sample(80, 0), make_sample(200, 1)
    adjustment, cross_validated = fit(decided, standard(decided))
    assert roc_auc_score(standard(unseen), adjustment(unseen)) > 0.9
    assert roc_auc_score(standard(decided), cross_validated) > 0.9
    adjustment.save(tmp_path / "saved.npz")
    assert np.array_equal(Adjustment.load(tmp_path / "saved.npz")(unseen), adjustment(unseen))


@pytest.mark.parametrize("seed", range(3))
def test_a_desk_that_is_stricter_on_everything_changes_the_level_and_hardly_the_order(seed):
    decided, unseen = make_sample(200, seed), make_sample(200, 9)
    confirmed = np.random.default_rng(seed + 10).random(200) < expit(logit(decided.probabilities) - 2)
    adjustment, _ = fit(decided, confirmed)
    assert allow_for_slips(adjustment(unseen)).mean() == pytest.approx(confirmed.mean(), abs=0.04)
    assert np.corrcoef(adjustment(unseen), unseen.probabilities)[0, 1] > 0.7
    assert adjustment(unseen._replace(probabilities=np.full(200, 0.002))).max() < 0.01


@pytest.mark.parametrize("shared", ["article", "text"])
def test_cross_validation_keeps_articles_and_copies_together(shared):
    originals, confirmed = make_sample(60, 0), np.tile(np.random.default_rng(0).random(60) < 0.5, 3)
    sample = originals.select(list(range(60)) * 3)
    if shared == "article":  # half of the words are the article's
        others = make_sample(180, 1).texts
        articles, texts = (
            sample.texts,
            [f"{text} {more}" for text, more in zip(sample.texts, others, strict=True)],
        )
    else:
        articles, texts = (
            list(map(str, range(180))),
            [f"{text} copy{n}" for n, text in enumerate(sample.texts)],
        )
    adjustment, cross_validated = fit_adjustment(sample := sample._replace(texts=texts), confirmed, articles)
    assert roc_auc_score(confirmed, adjustment(sample)) > 0.9
    assert roc_auc_score(confirmed, cross_validated) < 0.65


def test_the_encoding_that_stored_adjustments_depend_on():
    adjustment = Adjustment(0.5, -0.5, np.array([2.0]), np.arange(2.0**18) / 2**18)
    sample = Sample(["The POOR, poor souls in a shelter", "!"], np.array([0.6, 0.01]), np.array([[0.1], [0]]))
    assert adjustment(sample) == pytest.approx([0.77517, 0.06945], abs=1e-5)


def test_slips_on_very_low_scores_do_not_raise_everyday_news():
    decided = make_sample(200, 0)
    confirmed = np.random.default_rng(1).random(200) < decided.probabilities
    decided.probabilities[:60], confirmed[:60] = 0.002, np.arange(60) < 6
    adjustment, _ = fit(decided, confirmed)
    assert adjustment(make_sample(200, 1)._replace(probabilities=np.full(200, 0.002))).mean() < 0.003
