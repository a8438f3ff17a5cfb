import shutil
from pathlib import Path

import pytest
import torch
from transformers import BertForTokenClassification, BertModel

from pcl.knowledge import Tagger, TaggerOptions, load_tagger
from pcl.knowledge.entities import to_bioes
from pcl.records.errors import SourceUnavailableError
from pcl.records.tags import Tag
from tests.knowledge.helpers import tagged
from tests.knowledge.tiny_models import bert_config, bert_tokenizer


def load(model: Path) -> Tagger:
    return load_tagger("entities", TaggerOptions(model.parent, download=False, entity_model=str(model)))


@pytest.mark.parametrize("name", ["entities", "classifier"])
def test_finds_entities(name: str, request: pytest.FixtureRequest) -> None:
    found = tagged(request.getfixturevalue(name), "\u200b Anna Silva visited Ken\u00adya. Oxfam left today.")
    assert found == "Anna/B-PER Silva/E-PER Ken\u00adya/S-LOC Oxfam/S-ORG"


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ("B-PER I-PER I-PER O B-LOC", "B-PER I-PER E-PER S-LOC"),
        ("B-PER B-PER I-LOC", "S-PER S-PER S-LOC"),
        ("I-ORG I-ORG O I-ORG", "B-ORG E-ORG S-ORG"),
        ("B-ORG L-ORG I-ORG U-ORG", "B-ORG E-ORG S-ORG S-ORG"),
        ("person person S-GPE S-DATE S-NORP", "B-PER E-PER S-LOC S-MISC"),
    ],
)
def test_other_schemes_become_bioes(labels: str, expected: str) -> None:
    words = [Tag(index, index + 1, label) for index, label in enumerate(labels.split())]
    assert [tag.label for tag in to_bioes(words)] == expected.split()


def test_a_word_takes_the_label_of_its_first_piece(classifier: Tagger) -> None:
    assert tagged(classifier, "Kenyans visited Oxfam's friends.") == "Kenyans/S-LOC Oxfam/S-ORG"


def test_version_follows_the_weights_and_not_the_folder(
    classifier: Tagger, classifier_folder: Path, tmp_path: Path, capfd: pytest.CaptureFixture[str]
) -> None:
    moved = shutil.copytree(classifier_folder, tmp_path / "moved")
    assert load(moved).version == classifier.version
    assert capfd.readouterr() == ("", "")
    model = BertForTokenClassification.from_pretrained(classifier_folder)
    with torch.no_grad():
        model.classifier.bias.add_(1)
    model.save_pretrained(moved)
    assert load(moved).version != classifier.version


def test_a_missing_or_empty_folder_is_refused(tmp_path: Path) -> None:
    with pytest.raises(SourceUnavailableError, match=r"^[^\n]*is not a folder; set entity_model[^\n]*$"):
        load(tmp_path / "absent")
    with pytest.raises(SourceUnavailableError, match=r"^[^\n]*did not load[^\n]*set entity_model[^\n]*$"):
        load(tmp_path)


def test_models_that_would_tag_nonsense_are_refused(tmp_path: Path) -> None:
    BertModel(bert_config()).save_pretrained(tmp_path)
    with pytest.raises(SourceUnavailableError, match="lacks trained weights"):
        load(tmp_path)
    BertForTokenClassification(bert_config(id2label={0: "O", 1: "PER"})).save_pretrained(tmp_path)
    with pytest.raises(SourceUnavailableError, match="tokenizer"):
        load(tmp_path)
    bert_tokenizer().save_pretrained(tmp_path)
    BertForTokenClassification(bert_config(id2label={0: "NOUN", 1: "VERB"})).save_pretrained(tmp_path)
    with pytest.raises(SourceUnavailableError, match="has no label for people"):
        load(tmp_path)
