from datetime import date

import pytest

import pcl
from pcl.services.ingest.ingest_news import ingest
from pcl.services.scoring.score_stored import score_paragraphs
from tests.support import write_jsonl
from tests.tiny import PITY, PLAIN


def test_the_champion_scores_strings(champion):
    model = pcl.load_champion()
    pity, plain, empty = model.score(text for text in [PITY, PLAIN, " "])
    assert model.version == champion
    assert (pity.flagged, plain.flagged) == (True, False)
    assert pity.probability >= model.threshold > plain.probability
    assert pity.uncertainty > 0
    assert empty == pcl.Score(not_scored_reason="the text has no words")
    assert model.score([]) == []
    for wrong in (PITY, [PITY, None]):
        with pytest.raises(TypeError):
            model.score(wrong)


def test_without_a_champion_the_bundled_model_is_installed(bundled):
    assert pcl.load_champion().version == "bundled-tiny"


def test_flags_come_as_a_typed_data_frame(workspace, champion, tmp_path):
    rows = [{"text": PITY, "published_at": "2026-03-04T23:00:00Z"}, {"text": PLAIN}]
    ingest(workspace, [write_jsonl(tmp_path / "news.jsonl", rows)])
    score_paragraphs(workspace)
    frame, empty = pcl.read_flags(until=date(2026, 3, 4)), pcl.read_flags(until="2026-03-03")
    assert frame.text.tolist() == [PITY]
    assert frame.published_at[0].isoformat() == "2026-03-04T23:00:00+00:00"
    assert empty.empty
    assert empty.dtypes.equals(frame.dtypes)
