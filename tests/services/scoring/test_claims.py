from concurrent.futures import ThreadPoolExecutor

import pytest

from pcl.db import registry
from pcl.services.flags.listing import list_paragraphs
from pcl.services.runs import try_lock
from pcl.services.scoring import score_stored
from pcl.services.scoring.claims import claim_pages
from tests.newsroom import deliver, sentence


@pytest.fixture
def stored(workspace):
    return set(deliver(workspace, [{"text": sentence(number)} for number in range(1100)]).values())


def test_a_claimed_page_goes_to_nobody_else_until_its_holder_is_gone(workspace, stored):
    first = claim_pages(workspace, "pending", 300)
    held = set(next(first))
    others = {key for page in claim_pages(workspace, "pending", 300) for key in page}
    assert (held | others, held & others) == (stored, set())
    first.close()
    assert {key for page in claim_pages(workspace, "pending", 300) for key in page} == stored


def test_a_rescore_waits_for_a_claimed_page(workspace, stored):
    first = claim_pages(workspace, "pending", 300)
    next(first)
    with ThreadPoolExecutor() as pool:
        second = pool.submit(lambda: {key for page in claim_pages(workspace, "all", 300) for key in page})
        with pytest.raises(TimeoutError):
            second.result(0.3)
        first.close()
        assert second.result(60) == stored


def test_a_run_keeps_its_version_through_a_promotion(workspace, champion, stored, monkeypatch):
    real = score_stored.find_foreign_paragraphs

    def promote_another(*given):
        with workspace.db.write() as connection:
            registry.register_version(connection, "next", "default")
            registry.add_promotion(connection, "next", "in mid-run")
        return real(*given)

    monkeypatch.setattr(score_stored, "find_foreign_paragraphs", promote_another)
    assert score_stored.score_paragraphs(workspace).scored == len(stored)
    assert {row["model_version"] for row in list_paragraphs(workspace)} == {champion}


def test_one_at_a_time(workspace):
    with (
        try_lock(workspace, "work") as first,
        try_lock(workspace, "work") as second,
        try_lock(workspace, "play") as other,
    ):
        assert (first, second, other) == (True, False, True)
    with try_lock(workspace, "work") as again:
        assert again
