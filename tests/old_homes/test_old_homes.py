"""Today's code must open the homes of earlier releases whole, and give the same scores with their models."""

import json
import shutil
import tarfile
from dataclasses import asdict

import pytest
import sqlalchemy as sa

from pcl import load_champion
from pcl.services.flags.listing import list_paragraphs
from pcl.services.review import accounts
from pcl.services.review.decisions import list_decisions, undo_decision
from pcl.services.workspace import open_workspace
from tests.newsroom import judge, statuses, take
from tests.old_homes.build import COMMITS, HERE, fill_home, has_history


def restore(release, home, database_url):
    """Unpack a release's archive into the home and the database, and return the release's record of them."""
    with tarfile.open(HERE / f"{release}.tar.xz") as archive:
        archive.extractall(home, filter="data")
    engine = sa.create_engine(database_url, poolclass=sa.NullPool)
    if engine.name == "sqlite":
        shutil.move(home / "sqlite.db", engine.url.database)
    else:
        with engine.begin() as connection:
            connection.connection.cursor().execute((home / "postgresql.sql").read_text())
    return json.loads((home / f"{engine.name}.json").read_text())


def as_json(value):
    return json.loads(json.dumps(value, default=str))


def assert_kept(old_rows, rows, key):
    """Each old row is still there with the same values. Later releases may add rows and columns."""
    by_key = {row[key]: as_json(row) for row in rows}
    assert [{name: by_key[old[key]][name] for name in old} for old in old_rows] == old_rows


def assert_opens_whole(record):
    with open_workspace() as workspace:
        paragraphs = list(list_paragraphs(workspace))
        assert_kept(record["paragraphs"], paragraphs, "paragraph_id")
        assert {row["threshold"] for row in paragraphs if row["scored_at"]} == {record["threshold"]}
        assert_kept(record["decisions"], list_decisions(workspace), "decision_id")
        with workspace.db.read() as connection:
            labels = [row._asdict() for row in connection.exec_driver_sql("SELECT * FROM labels")]
        assert_kept(record["labels"], labels, "key")

        flag = take(workspace, "ben")
        assert judge(workspace, "ben", flag, "confirmed").decision["threshold"] == record["threshold"]
        assert statuses(workspace)[flag] == "confirmed"
        if record["decisions"]:
            assert accounts.find_owner(workspace, "token", record["token"]) == "ana"
            assert accounts.sign_in(workspace, "ana", "a long password", "127.0.0.1")
            assert undo_decision(workspace, "ana", 1).standing["moderator"] == "ben"


def assert_scores_alike(record, tolerance):
    model = load_champion()
    assert (model.version, model.threshold) == (record["version"], record["threshold"])
    assert {old["flagged"] for old in record["scores"].values()} == {True, False}
    for old, score in zip(record["scores"].values(), model.score(list(record["scores"])), strict=True):
        new = as_json(asdict(score))
        numbers = {name: pytest.approx(old[name], abs=tolerance) for name in ("probability", "uncertainty")}
        assert {name: new[name] for name in old} == old | numbers


@pytest.mark.parametrize("release", COMMITS)
def test_an_archived_home_opens_whole_and_scores_alike(release, home, database_url):
    record = restore(release, home, database_url)
    assert_opens_whole(record)
    assert_scores_alike(record, tolerance=0.01)  # int8 results differ a little between kinds of CPU


def test_a_home_that_the_last_release_builds_now_opens_whole_and_scores_alike(home, database_url, tmp_path):
    if not has_history("0.4.0"):
        pytest.skip("needs the git history; the archived homes cover this release too")
    fill_home("0.4.0", home, database_url, tmp_path / "record.json")
    record = json.loads((tmp_path / "record.json").read_text())
    assert_opens_whole(record)
    assert_scores_alike(record, tolerance=1e-6)


@pytest.mark.parametrize("release", COMMITS)
def test_stored_titles_become_unscored_headlines(release, home, database_url):
    record = restore(release, home, database_url)
    titles = {row["article_id"]: row["title"] for row in record["paragraphs"] if row["title"]}
    assert titles
    with open_workspace() as workspace:
        rows = list(list_paragraphs(workspace))
    headlines = [row for row in rows if row["kind"] == "headline"]
    assert sorted((row["article_id"], row["text"]) for row in headlines) == sorted(titles.items())
    assert {(row["position"], row["scored_at"]) for row in headlines} == {(0, None)}
    assert {row["ingested_at"] for row in headlines} <= {
        row["ingested_at"] for row in rows if row["kind"] == "body"
    }


def test_a_model_of_format_1_keeps_its_threshold(home, database_url, pcl):
    record = restore("0.1.0", home, database_url)
    assert "holds no validation scores" in pcl("threshold", "--recall", 0.8).err
    assert f"{record['threshold']:.3f}" in pcl("status").out


@pytest.mark.parametrize("damaged", [False, True], ids=["gone", "damaged"])
def test_scores_of_schema_0001_outlast_their_model_folder(damaged, home, database_url):
    record = restore("0.1.0", home, database_url)
    if damaged:
        (home / "models" / record["version"] / "manifest.json").write_text("{")
    else:
        shutil.rmtree(home / "models")
    with open_workspace() as workspace:
        assert_kept(record["paragraphs"], list_paragraphs(workspace), "paragraph_id")
        assert judge(workspace, "ana", take(workspace, "ana"), "confirmed").decision["threshold"] is None
