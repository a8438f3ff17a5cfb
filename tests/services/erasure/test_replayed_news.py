import pytest

from pcl.config.recipes import load_recipe
from pcl.services.erasure import models
from pcl.services.training.plan import Plan
from pcl.services.training.replay import Replayed
from pcl.services.training.resume import Job
from pcl.text.words import fingerprint
from tests.tiny import PITY, PLAIN


@pytest.mark.parametrize("part", ["replay", "held_out_news"])
def test_a_training_snapshot_counts_as_holding_the_news_that_it_replays(part):
    news = {part: [Replayed(PLAIN, 0.1)]}
    job = Job.model_construct(
        plan=Plan(recipe=load_recipe("default"), labels=[], folds=[], taggers={}, **news)
    )
    assert models._has_text(job, {fingerprint(PLAIN)})
    assert not models._has_text(job, {fingerprint(PITY)})
