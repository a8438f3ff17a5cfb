import json
import shutil

import pytest

from pcl.config.recipes import load_recipe
from pcl.config.recipes.schema import Recipe
from pcl.models.artifact.manifest import Manifest
from pcl.records.errors import ModelError, TrainingError
from pcl.services.labels.datasets import import_labels, load_holdout_labels
from pcl.services.scoring.evaluate import predict_holdout
from pcl.services.scoring.model import Model
from pcl.services.training import plan
from pcl.services.training.gate import run_gate
from pcl.services.training.train import train_version
from pcl.services.versions import registry
from pcl.services.workspace import open_workspace
from tests.support import write_jsonl
from tests.tiny import PITY, PLAIN, label_rows, member_table


def recipe(workspace, content=None, seed=None):
    if content:
        (workspace.settings.recipes_folder / "default.toml").write_text(content)
    return load_recipe("default", workspace.settings.recipes_folder, seed)


def test_a_version_is_a_whole_folder_that_learnt_nothing_from_the_holdout(database_url, labelled):
    version = train_version(labelled, recipe(labelled))
    folder = registry.get_model_folder(labelled, version)
    manifest = Manifest.read(folder)
    assert {file.suffix for file in folder.rglob("*.*")} == {".json", ".onnx", ".safetensors", ".txt"}
    assert manifest.validation["average_precision"] > 0.9
    used = {line.split()[0] for line in (folder / "labels.txt").read_text().splitlines()}
    assert len(used) == manifest.labels["train"] + manifest.labels["validation"]
    assert not used & {label.key for label in load_holdout_labels(labelled)}
    assert run_gate(labelled, version).promoted
    assert predict_holdout(labelled).metrics().f1 > 0.9
    assert list(labelled.settings.training_folder.iterdir()) == []


def test_the_seed_decides_the_weights(labelled):
    first, again, other = (train_version(labelled, recipe(labelled, seed=seed)) for seed in (1, 1, 2))
    sums = {version: registry.read_manifest(labelled, version).checksums for version in (first, again, other)}
    assert sums[first] == sums[again] != sums[other]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (label_rows(12), "Too few labels"),
        ([row for row in label_rows() if row["label"] == "no"], "only one class"),
        ([row | {"url": "/one", "split": "train"} for row in label_rows()], "too few articles"),
    ],
)
def test_unusable_labels_are_a_clear_error(tmp_path, rows, cause):
    with open_workspace() as workspace:
        import_labels(workspace, [write_jsonl(tmp_path / "labels.jsonl", rows)])
        with pytest.raises(TrainingError, match=cause):
            train_version(workspace, load_recipe("default"))


def test_a_mixed_ensemble_keeps_the_best_of_each_group(labelled, encoder):
    seeds = "epochs = 2\nkeep = 1\ngrid = { learning_rate = [1e-9, 0.02] }"
    content = (
        member_table(encoder) + member_table(encoder, "cnn", seeds) + member_table(encoder, "bilstm", seeds)
    )
    version = train_version(labelled, recipe(labelled, "rounds = 0\n" + content))
    model = Model(labelled, version)
    kept = {network.options.family: network.options.learning_rate for network in model.ensemble.networks}
    assert kept == {"roberta": 0.002, "cnn": 0.02, "bilstm": 0.02}
    pity, plain = model.score([PITY, PLAIN])
    assert (pity.flagged, plain.flagged) == (True, False)
    assert pity.uncertainty > 0
    assert len(predict_holdout(labelled, version).f1_by_size) == 3


@pytest.mark.parametrize(("name", "kept"), [("ulfri", 1), ("utsa-2", 5 + 2 + 2), ("cnn", 1), ("bilstm", 1)])
def test_the_papers_recipes_train_with_a_tiny_encoder(labelled, encoder, name, kept):
    values = load_recipe(name).model_dump()
    for group in values["models"]:
        group["options"] |= {"encoder": str(encoder), "max_tokens": 60, "epochs": 1, "batch_size": 64}
        group["grid"] = {
            option: choices[:3] for option, choices in group["grid"].items() if option != "vectors"
        }
    model = Model(labelled, train_version(labelled, Recipe.model_validate(values)))
    assert len(model.ensemble.networks) == kept
    assert model.score([PITY])[0].uncertainty > 0


def test_a_finished_member_is_not_trained_again_after_a_crash(labelled, encoder, monkeypatch):
    three = recipe(labelled, member_table(encoder, "cnn", "epochs = 1\ngrid = { seed = [0, 1, 2] }"))
    started, real = [], plan.train_network

    def crash_in_the_second(member, *arguments):
        started.append(member.seed)
        if len(started) == 2:
            raise KeyboardInterrupt
        return real(member, *arguments)

    monkeypatch.setattr(plan, "train_network", crash_in_the_second)
    with pytest.raises(KeyboardInterrupt):
        train_version(labelled, three)
    assert registry.list_versions(labelled) == []
    assert len(registry.read_manifest(labelled, train_version(labelled, three)).members) == 3
    assert started == [0, 1, 1, 2]


def test_the_gate_promotes_only_on_evidence(labelled, encoder, tmp_path):
    import_labels(labelled, [write_jsonl(tmp_path / "more.jsonl", label_rows(seed=1))])
    good = recipe(labelled)
    bad = recipe(labelled, member_table(encoder, "cnn", "epochs = 1\nsoft_targets = [1, 1, 0, 0, 0]"))
    verdicts = [run_gate(labelled, train_version(labelled, each)) for each in (bad, good, bad)]
    assert [verdict.promoted for verdict in verdicts] == [True, True, False]
    assert registry.get_champion(labelled) == verdicts[1].version


def test_a_home_works_after_a_move(champion, home, tmp_path):
    with open_workspace() as workspace:
        before = Model(workspace).score([PITY])
    with open_workspace(shutil.move(home, tmp_path / "moved ? #1 100%")) as workspace:
        assert Model(workspace).score([PITY]) == before


def test_a_damaged_or_newer_model_is_refused(champion, home):
    folder = home / "models" / champion
    with (folder / "1-roberta" / "weights.safetensors").open("r+b") as file:
        file.seek(-4, 2)
        file.write(b"oops")
    with open_workspace() as workspace:
        with pytest.raises(ModelError, match=r"weights\.safetensors is not as it was saved"):
            Model(workspace)
        (folder / "manifest.json").write_text(json.dumps({"format": 99}))
        with pytest.raises(ModelError, match="newer release"):
            Model(workspace)


def test_members_leave_out_different_folds_and_calibrate_on_them_all(labelled, encoder):
    three = recipe(labelled, member_table(encoder, "cnn", "epochs = 1\ngrid = { fold = [0, 1, 2] }"))
    made = plan.make_plan(labelled, three)
    left_out = [set(made.get_validation_labels(member)) for member in three.members]
    for member, own in zip(three.members, left_out, strict=True):
        assert set(made.get_training_labels(member)) == set(made.labels) - own
    manifest = registry.read_manifest(labelled, train_version(labelled, three))
    assert manifest.validation["texts"] == manifest.labels["both"] == sum(map(len, left_out))
