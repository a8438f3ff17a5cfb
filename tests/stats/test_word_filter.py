import numpy as np

from pcl.stats.word_filter import WordFilter


def draw(count, seed):
    """Passages of random tokens. Those with one of the first ten tokens get a high logit."""
    rng = np.random.default_rng(seed)
    passages = [rng.integers(500, size=rng.integers(3, 20)).tolist() for _ in range(count)]
    suspects = np.array([min(ids) < 10 for ids in passages])
    return passages, rng.normal(-6, 0.3, count) + 6 * suspects, suspects


def test_it_rules_out_most_plain_passages_and_few_suspects(tmp_path):
    passages, logits, suspects = draw(5000, 0)
    WordFilter.fit(passages, 500, logits, suspects).save(tmp_path / "filter.npz")
    word_filter, (passages, _, suspects) = WordFilter.load(tmp_path / "filter.npz"), draw(20_000, 1)
    is_read = word_filter.estimate(passages) >= word_filter.cut
    assert is_read[suspects].mean() > 0.99
    assert is_read[~suspects].mean() < 0.1
    assert word_filter.estimate(passages[:1])[0] == word_filter.estimate(passages)[0]


def test_too_few_suspects_give_no_filter():
    passages, logits, suspects = draw(1000, 0)
    assert WordFilter.fit(passages, 500, logits, suspects) is None
