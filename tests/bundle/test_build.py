import json
import random
from itertools import chain

import numpy as np

from bundle import corpus, distil, train
from bundle.augment import Example, surround, swap_names
from pcl.evaluation.behaviour import TEXTS
from pcl.models.artifact.adapter import load_adapter, save_adapter
from pcl.models.device import Device
from pcl.records.labels import Label, Span
from pcl.records.tags import Document
from pcl.text.copies import Originals
from tests.support import shared_data
from tests.tiny import PITY, PLAIN, make_labels


def mark(text, phrase, target):
    marks = np.zeros(len(text))
    marks[text.find(phrase) : text.find(phrase) + len(phrase)] = 1
    return Example(text, np.array([target]), marks)


def test_augmenting_keeps_the_score_and_the_marked_words():
    rng, neutral = random.Random(0), [mark(PLAIN, "", 0)] * 6
    example = mark("Mr Zubiri and Sarah Quist pity these poor souls.", "poor souls", 0.7)
    for _ in range(20):
        text, targets, marks = surround(swap_names(example, rng), neutral, rng)
        assert "".join(letter for letter, marked in zip(text, marks, strict=False) if marked) == "poor souls"
        assert (targets.tolist(), PLAIN in text, "Zubiri" in text or "Quist" in text) == ([0.7], True, False)


def test_only_a_sentence_with_a_span_is_labelled_patronizing():
    text = f"{PLAIN} {PITY}"
    label = Label("", "", text, 4, spans=(Span(text.index("poor"), len(text) - 1, "compassion"),))
    [sentence] = corpus.label_sentences(label)
    [span] = sentence.spans
    assert (sentence.text, sentence.grade, PITY[span.start : span.end]) == (PITY, 4, "poor helpless souls")


def test_an_adapter_learns_and_scores_alike_once_merged(encoder, tmp_path, monkeypatch):
    monkeypatch.setitem(train.REVISIONS, str(encoder), "main")
    monkeypatch.setattr(train, "EPOCH", 600)
    changes = {"encoder": str(encoder), "max_tokens": 60, "frozen_layers": 1, "learning_rate": 0.01}
    options = train.RECIPE.members[0].model_copy(update=changes | {"sentences": False})
    trained = train.build_low_rank_network(options, rank=4)
    train.train_adapter(trained, options, make_labels(), [], surrounded_share=0.1)
    save_adapter(
        tmp_path / "adapter.safetensors", train.name_trainable_weights(trained.cpu()), options, "main"
    )
    ours, merged = (
        network.predict([Document(PITY.lower()), Document(PLAIN)], 0, Device("cpu", "float32")).plain
        for network in (trained, load_adapter(tmp_path / "adapter.safetensors"))
    )
    np.testing.assert_allclose(merged, ours, atol=0.02)
    assert merged[0] > 0 > merged[1]


def test_the_screen_learns_the_members_logits(encoder, monkeypatch):
    monkeypatch.setitem(train.REVISIONS, str(encoder), "main")
    monkeypatch.setattr(distil, "DRAWS", 3000)
    changes = {"encoder": str(encoder), "max_tokens": 60, "layers": 2, "learning_rate": 0.02}
    options = train.RECIPE.screen.as_member(0, 0).model_copy(update=changes)
    screen, labels = train.build_low_rank_network(options, rank=4), make_labels()
    logits = np.array([2.0 if label.positive else -4.0 for label in labels])
    vectors = logits[:, None] + np.random.default_rng(0).normal(size=(len(labels), 8))
    distil.train_screen(screen, options, [label.text for label in labels], logits, vectors)
    learnt = screen.skim([Document(label.text) for label in labels], Device.choose()).plain
    assert np.abs(learnt - logits).mean() < 0.5


def test_the_labels_hold_no_text_and_all_belong_to_the_open_text():
    open_text = corpus.read_open_text(shared_data("open-text"))
    for row in map(json.loads, corpus.LABELS.read_bytes().splitlines()):
        assert set(row) == {"source", "hash", "round", "grade", "categories", "spans"}
        assert all(0 <= start < end <= len(open_text[row["hash"]]) for start, end, _ in row["spans"])
        assert row["hash"] in open_text


def test_no_written_paragraph_copies_a_text_that_measures_the_model():
    real_news = corpus.read_graded(shared_data("real-news") / "labels.jsonl")
    measuring = Originals([*(label.text for label in real_news), *chain(*TEXTS.values())])
    written = [label.text for path in corpus.WRITTEN for label in corpus.read_graded(path)]
    assert len(written) == sum(len(path.read_bytes().splitlines()) for path in corpus.WRITTEN)
    assert [text for text in written if text in measuring] == []
