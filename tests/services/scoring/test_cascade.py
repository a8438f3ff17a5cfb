import json
import os
import subprocess
import sys
from collections import Counter

import pytest

from pcl.config.recipes import load_recipe
from pcl.db import scores
from pcl.models.artifact.network import SavedNetwork
from pcl.models.cascade import find_suspects, is_spot_check, recheck_suspects, run_cascade
from pcl.models.device import Device
from pcl.records.errors import ModelError
from pcl.records.scores import Goal
from pcl.records.tags import Document, TagFailure
from pcl.services.flags.listing import list_paragraphs
from pcl.services.ingest.ingest_news import ingest
from pcl.services.labels.datasets import import_labels, load_holdout_labels
from pcl.services.scoring.model import Model
from pcl.services.scoring.score_stored import Scored, score_paragraphs
from pcl.services.training import distil
from pcl.services.training.gate import run_gate
from pcl.services.training.train import train_version
from pcl.services.versions.thresholds import get_cutoffs, set_threshold
from pcl.services.workspace import open_workspace
from tests.support import write_jsonl
from tests.tiny import PITY, PLAIN, cascade_recipe, label_rows, make_labels, member_table

NEWS = [label.text for label in make_labels(90, seed=7)]


def store(workspace, texts, folder):
    ingest(workspace, [write_jsonl(folder / "news.jsonl", [{"text": text} for text in texts])])


def test_the_screen_clears_plain_text_and_the_flags_are_the_exhaustive_ones(workspace, cascade, tmp_path):
    store(workspace, NEWS, tmp_path)
    assert score_paragraphs(workspace) == Scored(90, 30, 0)
    quick = list(list_paragraphs(workspace))
    cleared = [row for row in quick if row["stage"] == "screen"]
    assert len(cleared) > 30
    assert all(0 < row["probability"] < row["threshold"] and row["uncertainty"] is None for row in cleared)
    assert all(row["stage"] == "ensemble" and row["uncertainty"] > 0 for row in quick if row["flagged"])

    assert score_paragraphs(workspace, exhaustive=True) == Scored(len(cleared), 0, 0)
    assert {row["stage"] for row in list_paragraphs(workspace)} == {"ensemble"}


def test_the_best_member_clears_more_and_keeps_the_flags(workspace, cascade, monkeypatch):
    threshold, (_, second_cut) = get_cutoffs(workspace, cascade)
    monkeypatch.setattr("pcl.services.scoring.model.get_cutoffs", lambda *_: (threshold, [0.0, second_cut]))
    model = Model(workspace)
    quick, whole = model.score(NEWS), model.score(NEWS, exhaustive=True)
    assert sum(score.stage == "screen" for score in quick) > 30
    quick_flags, all_flags = ([each.probability for each in run if each.flagged] for run in (quick, whole))
    assert quick_flags == pytest.approx(all_flags, abs=1e-7) != []
    assert all(score.probability < threshold for score in quick if score.stage == "screen")


def test_the_best_member_rechecks_only_the_suspect_sentence(workspace, cascade):
    model, text = Model(workspace), f"{PLAIN} {PITY} {PLAIN}"
    [diluted, alone] = suspects = find_suspects(
        model.screen.network, None, [text, PITY], model.ensemble.device
    )
    assert [passage.text for passage in diluted.passages] == [PITY]
    assert diluted.logit == pytest.approx(alone.logit, abs=1e-5)
    documents = [Document(text), Document(PITY)]
    first, second = recheck_suspects(model.ensemble.networks[0], documents, suspects, model.ensemble.device)
    assert first == pytest.approx(second, abs=1e-5)


def test_the_word_filter_spares_the_small_network_plain_text(labelled, encoder, tmp_path, monkeypatch):
    monkeypatch.setattr("pcl.stats.word_filter._MIN_SUSPECTS", 20)
    (recipe := tmp_path / "cascade.toml").write_text(cascade_recipe(encoder))
    model = Model(labelled, train_version(labelled, load_recipe(str(recipe))))
    read, real = [], model.screen.network.run_windows

    def run_windows(windows, rounds, device):
        read.extend(windows)
        return real(windows, rounds, device)

    monkeypatch.setattr(model.screen.network, "run_windows", run_windows)
    flags = [score.flagged for score in model.score(NEWS)]
    assert flags == [score.flagged for score in model.score(NEWS, exhaustive=True)]
    assert sum(flags) > 25
    assert len(read) < 45


def test_raising_the_threshold_scores_nothing_again(workspace, cascade, tmp_path):
    store(workspace, NEWS, tmp_path)
    set_threshold(workspace, cascade, Goal(), 0.2)
    score_paragraphs(workspace)
    set_threshold(workspace, cascade, Goal(), 0.3)
    with workspace.db.write() as connection:
        scores.apply_threshold(connection, cascade, 0.3, screen_cut=0.0)
    assert score_paragraphs(workspace) == Scored()


def test_calibration_and_the_gate_use_int8_beside_a_gpu(labelled, champion, encoder, tmp_path, monkeypatch):
    like_a_gpu, devices, real = Device("cpu", "bfloat16"), set(), SavedNetwork.run_windows
    monkeypatch.setattr(Device, "choose", lambda _wanted: like_a_gpu)
    monkeypatch.setattr(SavedNetwork, "run_windows", lambda *given: devices.add(given[-1]) or real(*given))
    import_labels(labelled, [write_jsonl(tmp_path / "more.jsonl", label_rows(seed=1))])
    (recipe := tmp_path / "one.toml").write_text(member_table(encoder, extra="epochs = 1"))
    verdict = run_gate(labelled, train_version(labelled, load_recipe(str(recipe))))
    assert len(verdict.checks) > 1
    assert devices == {like_a_gpu.with_int8()}


def test_a_text_is_tagged_once_and_only_after_the_first_stage(workspace, cascade):
    model, tagged = Model(workspace), Counter()

    def tag_texts(texts):
        tagged.update(texts)
        return [TagFailure("no tags") if text == PITY else Document(text) for text in texts]

    by_text = run_cascade([*NEWS, PITY], model.ensemble, model.screen, tag_texts)
    assert (set(tagged.values()), len(tagged) < 70) == ({1}, True)
    assert (len(by_text), by_text[PITY].not_scored_reason) == (91, "no tags")


def test_scoring_imports_no_pytorch_and_reads_members_only_when_needed(workspace, cascade, tmp_path):
    program = """
import atexit, sys, pcl.cli
atexit.register(lambda: print({"torch", "transformers", "sklearn"} & set(sys.modules)))
pcl.cli.main()
"""
    store(workspace, [PITY], tmp_path)
    environment = os.environ | {"PCL_DEVICE": "cpu"}
    output = subprocess.check_output([sys.executable, "-c", program, "score"], text=True, env=environment)
    assert "1 flagged" in output
    assert output.endswith("set()\n")

    (graph := workspace.settings.models_folder / cascade / "2-roberta" / "int8.onnx").unlink()
    graph.write_bytes(b"damaged")
    store(workspace, [PLAIN], tmp_path)
    assert score_paragraphs(workspace) == Scored(1, 0, 0)
    store(workspace, [f"{PITY} {PITY}"], tmp_path)
    with pytest.raises(ModelError, match=r"2-roberta/int8\.onnx is not as it was saved"):
        score_paragraphs(workspace)


def test_spot_checks_show_what_the_screen_misses(workspace, cascade, pcl, tmp_path, monkeypatch):
    store(workspace, NEWS, tmp_path)
    monkeypatch.setattr("pcl.models.cascade.SPOT_CHECK_RATE", 0.5)
    monkeypatch.setattr(
        "pcl.services.scoring.model.get_cutoffs", lambda *_: (0.5, [1.0, 1.0])
    )  # a screen that clears everything
    found = score_paragraphs(workspace).flagged
    status = json.loads(pcl("status", "--json").out)["screen"]
    assert 0 < found == status["spot_checks_flagged"] < 30
    assert status["cleared"] + status["spot_checks"] == 90
    assert status["missed_interval"][0] <= 30 - found <= status["missed_interval"][1]
    assert f"about {status['missed']} (" in pcl("status").out


def test_about_one_text_in_a_hundred_is_a_spot_check():
    assert 70 < sum(is_spot_check(f"Paragraph {number}.") for number in range(10_000)) < 130


def test_the_screen_learns_from_news_but_from_no_held_out_text(labelled, encoder, tmp_path, monkeypatch):
    held_out = load_holdout_labels(labelled)[0].text
    store(labelled, [PLAIN, held_out.upper(), "* * *"], tmp_path)
    (recipe := tmp_path / "cascade.toml").write_text(
        cascade_recipe(encoder).replace("epochs = 4", "epochs = 1")
    )
    seen, real = [], distil.train_network
    monkeypatch.setattr(distil, "train_network", lambda *given: seen.append(given) or real(*given))
    train_version(labelled, load_recipe(str(recipe)))
    [(_, taught, validation, *_)] = seen
    texts = {label.text for label in taught.labels}
    assert PLAIN in texts
    assert not texts & {held_out, held_out.upper(), "* * *", *(label.text for label in validation.labels)}
    assert list(labelled.settings.training_folder.iterdir()) == []


@pytest.mark.parametrize("before", ["", "😀 The cafe\u0301 said: ", "The  council &amp; 👩‍👩‍👧 said , "])
def test_a_flag_says_why(workspace, cascade, pcl, tmp_path, before):
    text = f"{before}“The city report said pity poor helpless souls the city council said.”"
    store(workspace, [text, PLAIN], tmp_path)
    score_paragraphs(workspace, exhaustive=True)
    flag, plain = list_paragraphs(workspace)
    marked = [flag["text"][start:end] for start, end in json.loads(flag["highlights"])]
    assert "pity poor helpless souls" in " ".join(marked)
    assert "report" not in " ".join(marked)
    assert (flag["categories"], flag["quoted"]) == ("compassion", True)
    assert (plain["categories"], plain["highlights"], plain["quoted"]) == (None, None, None)
    assert "→ compassion; in a quotation" in pcl("flags").out


def test_a_flag_names_its_communities(cascade):
    with open_workspace() as workspace:
        [score] = Model(workspace).score(["Pity poor helpless souls, pity poor women."])
    assert (score.communities, score.quoted) == (("women",), False)


def test_yes_or_no_labels_give_flags_without_reasons(labelled, encoder, tmp_path):
    (recipe := tmp_path / "cascade.toml").write_text(cascade_recipe(encoder).partition("[screen]")[0])
    [score] = Model(labelled, train_version(labelled, load_recipe(str(recipe)))).score([PITY])
    assert (score.flagged, score.categories, score.highlights, score.quoted) == (True, (), (), None)


def test_another_language_is_not_scored(workspace, cascade, tmp_path):
    german = (
        "Der Stadtrat hat am Montag nach einer langen Debatte den Haushalt für das kommende Jahr beschlossen."
    )
    ingest(workspace, [write_jsonl(tmp_path / "a.jsonl", [{"url": "/u", "text": f"{german}\n\nJa."}])])
    assert score_paragraphs(workspace) == Scored(not_scored=2)
    assert all("German" in row["not_scored_reason"] for row in list_paragraphs(workspace))
    assert "German" in Model(workspace).score([german])[0].not_scored_reason
