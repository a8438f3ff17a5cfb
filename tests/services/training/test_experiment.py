import json

import pytest

from pcl.services.training import plan
from tests.tiny import member_table


@pytest.fixture
def trainings(monkeypatch):
    """The articles that each training saw."""
    seen, real = [], plan.train_network

    def recording(member, train, validation, *rest):
        seen.append({label.article for label in (*train.labels, *validation.labels)})
        return real(member, train, validation, *rest)

    monkeypatch.setattr(plan, "train_network", recording)
    return seen


def test_a_grid_by_cross_validation_shares_members_and_resumes(labelled, encoder, pcl, trainings, tmp_path):
    (tmp_path / "small.toml").write_text(member_table(encoder, "cnn"))
    (file := tmp_path / "grid.toml").write_text("""
        folds = 3
        [[systems]]
        recipe = "small.toml"
        set = { epochs = 2 }
        grid = { learning_rate = [1e-9, 0.02], rounds = [0, 3], threshold = ["untuned", "best-f1"] }
    """)
    first = pcl("experiment", file, "--format", "json")
    variants, effects = json.loads(first.out).values()
    assert [variant["runs"] for variant in variants] == [3] * 8
    assert variants[-1]["f1"] > 0.9 > variants[0]["f1"]
    assert variants[0]["p"] is None
    assert variants[-1]["p"] == 0.25  # three wins out of three
    [rate] = (effect for effect in effects if effect["option"] == "learning_rate")
    assert (rate["value"], rate["pairs"], rate["better"], rate["p"]) == ("0.02", 4, 4, 0.125)
    assert len(trainings) == 2 * 3
    assert not set.intersection(*trainings), "each article is left out of some fold's training"

    assert pcl("experiment", file, "--format", "json").out == first.out
    assert "learning_rate=0.02" in pcl("experiment", file).out
    assert len(trainings) == 2 * 3


def test_the_fixed_split_measures_what_training_would_give(labelled, encoder, pcl, tmp_path):
    (tmp_path / "small.toml").write_text(member_table(encoder, "bilstm", "epochs = 1"))
    (file := tmp_path / "one.toml").write_text('[[systems]]\nrecipe = "small.toml"')
    [variant] = json.loads(pcl("experiment", file, "--format", "json").out)["variants"]
    pcl("train", "--recipe", tmp_path / "small.toml")
    trained = json.loads(pcl("evaluate", "--format", "json").out)
    assert variant["f1"] == trained["f1"]
    assert variant["f1_sd"] is None
