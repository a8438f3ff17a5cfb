import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from pcl.services.flags import list_paragraphs, list_rejected
from pcl.services.ingest import Ingested, ingest
from tests.support import CHECKOUT, write_jsonl


@pytest.fixture
def deliver(workspace, tmp_path):
    return lambda name, rows: ingest(workspace, [write_jsonl(tmp_path / name, rows)])


def article(*texts, url="https://example.org/a", **details):
    return [{"url": url, "text": text, **details} for text in texts]


def stored(workspace, column="text"):
    return [row[column] for row in list_paragraphs(workspace)]


def test_running_it_again_adds_nothing(workspace):
    assert ingest(workspace, [CHECKOUT / "examples/news"]) == Ingested(new=56)
    assert ingest(workspace, [CHECKOUT / "examples/news"]) == Ingested(unchanged=56)
    assert len(set(stored(workspace, "article_id"))) == 12


def test_rows_that_share_a_url_are_one_article_wherever_they_lie(workspace, deliver):
    deliver("a.jsonl", [*article("One."), {"text": "Other."}, *article("Two.\n\nThree.", title="T")])
    assert stored(workspace) == ["One.", "Two.", "Three.", "Other."]
    assert stored(workspace, "position") == [0, 1, 2, 0]
    assert stored(workspace, "title") == ["T", "T", "T", None]


def test_an_edit_keeps_the_unchanged_paragraphs(workspace, deliver, tmp_path):
    deliver("a.jsonl", article("Stays.", "Rewritten.", "Deleted."))
    [kept, *_] = stored(workspace, "paragraph_id")
    assert deliver("b.jsonl", article("Inserted.", "Stays.", "Anew.")) == Ingested(2, 1, 2)
    assert stored(workspace) == ["Inserted.", "Stays.", "Anew."]
    assert stored(workspace, "paragraph_id")[1] == kept
    assert ingest(workspace, [tmp_path]) == Ingested(unchanged=6), "the old version must not come back"


def test_one_row_for_one_row_is_a_rewrite(workspace, deliver):
    deliver("a.jsonl", article("Old."))
    assert deliver("b.jsonl", article("New.")) == Ingested(new=1, superseded=1)


def test_an_article_cut_across_files_loses_no_part(workspace, deliver):
    deliver("part-1.jsonl", article("One.", "Two."))
    deliver("part-2.jsonl", article("Three."))
    deliver("part-1.jsonl", article("One.", "One and a half.", "Two!"))
    assert stored(workspace) == ["One.", "One and a half.", "Two!", "Three."]


def test_exports_that_number_their_rows_from_one_keep_both(workspace, deliver):
    deliver("export.jsonl", [{"id": 1, "text": "Monday."}])
    assert deliver("export.jsonl", [{"id": 1, "text": "Tuesday."}]) == Ingested(new=1)
    assert stored(workspace, "row_id") == ["1", "1"]


def test_a_text_file_is_known_by_its_path_and_by_its_content(workspace, tmp_path):
    for name in ("draft.txt", "copy.txt"):
        (tmp_path / name).write_text("One.\n\nTwo.\n")
    assert ingest(workspace, [tmp_path / "draft.txt", tmp_path / "copy.txt"]) == Ingested(new=2, unchanged=2)
    (tmp_path / "draft.txt").write_text("One.\n\nTwo, edited.\n")
    assert ingest(workspace, [tmp_path / "draft.txt"]) == Ingested(1, 1, 1)


def test_bad_rows_and_files_are_kept_aside_once_and_cleared_when_mended(workspace, tmp_path):
    (folder := tmp_path / "news").mkdir()
    (folder / "a.csv").write_text("no,such\ncolumn,here\n")
    (folder / "b.jsonl").write_bytes(b'{"text": "Go\\u0000od."}\n{"text": "\\ud83d"}\n')
    (folder / ".hidden.csv").write_text("ignored")
    assert ingest(workspace, [folder]) == Ingested(new=1, rejected=2)
    assert ingest(workspace, [folder]) == Ingested(unchanged=1, rejected=2)
    rows = sorted(list_rejected(workspace), key=lambda row: row["file"])
    assert [(row["file"], row["line"]) for row in rows] == [
        (str(folder / "a.csv"), None),
        (str(folder / "b.jsonl"), 2),
    ]
    assert rows[1]["content"] == '{"text": "\\ud83d"}'
    write_jsonl(folder / "b.jsonl", [{"text": "Good."}, {"text": "Mended."}])
    assert ingest(workspace, [folder / "b.jsonl"]) == Ingested(new=1, unchanged=1)
    assert len(list(list_rejected(workspace))) == 1


def test_a_row_gone_bad_does_not_take_its_stored_paragraph_with_it(workspace, deliver):
    deliver("a.jsonl", article("One.", "Two."))
    assert deliver("a.jsonl", [*article("One."), *article(["Two."])]) == Ingested(unchanged=1, rejected=1)
    assert stored(workspace) == ["One.", "Two."]
    assert deliver("a.jsonl", article("One.", "Two!")) == Ingested(1, 1, 1)


def test_every_row_is_counted_and_the_last_delivery_stands(workspace, deliver):
    rng = random.Random(0)
    for _ in range(25):
        texts = rng.sample([f"Text {number}." for number in range(8)], rng.randint(1, 6))
        before = len(stored(workspace))
        counts = deliver("a.jsonl", article(*texts))
        assert counts.new + counts.unchanged == len(texts) == before + counts.new - counts.superseded
        assert stored(workspace) == texts


def test_two_ingests_at_once_store_each_paragraph_once(workspace, tmp_path):
    path = write_jsonl(tmp_path / "a.jsonl", [{"text": f"Text {number}."} for number in range(1200)])
    with ThreadPoolExecutor(2) as pool:
        assert sum(counts.new for counts in pool.map(ingest, [workspace] * 2, [[path]] * 2)) == 1200
    assert len(stored(workspace)) == 1200
