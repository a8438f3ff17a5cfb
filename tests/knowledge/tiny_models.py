"""Real models, made by their libraries' own trainers, just big enough to learn a few sentences by heart."""

import json
import string
from pathlib import Path
from typing import Any

import torch
from stanza.models import ner_tagger
from stanza.models.coref.config import Config
from stanza.models.coref.model import CorefModel
from transformers import BertConfig, BertForTokenClassification, BertModel, BertTokenizer

from benchmarks.stanza_models import Sentence, Size, run_trainer, train_syntax, train_tokenizer

TINY = Size(
    width=32,
    tokenizer_steps=80,
    tagger_steps=30,
    parser_steps=80,
    batch_sentences=6,
    dropout=0,
    learning_rate=0.02,
)

# word/part of speech/head/relation/entity
_ANNOTATED = """
Anna/PROPN/3/nsubj/B-PER Silva/PROPN/1/flat/E-PER visited/VERB/0/root/O Kenya/PROPN/3/obj/S-LOC \
./PUNCT/3/punct/O
She/PRON/2/nsubj/O helped/VERB/0/root/O poor/ADJ/4/amod/O families/NOUN/2/obj/O ./PUNCT/2/punct/O
Oxfam/PROPN/2/nsubj/S-ORG left/VERB/0/root/O today/NOUN/2/obl:unmarked/O ./PUNCT/2/punct/O
Her/PRON/2/nmod:poss/O friends/NOUN/3/nsubj/O visited/VERB/0/root/O Oxfam/PROPN/3/obj/S-ORG ./PUNCT/3/punct/O
"""
ROWS = [[word.split("/") for word in line.split()] for line in _ANNOTATED.strip().splitlines()]
WORDS = sorted({word[0] for sentence in ROWS for word in sentence})


def treebank() -> list[Sentence]:
    sentences = []
    for words in ROWS:
        rows = [
            [str(number), form, form, tag, tag, "_", head, relation, "_", "_"]
            for number, (form, tag, head, relation, _) in enumerate(words, 1)
        ]
        rows[-2][-1] = "SpaceAfter=No"
        sentences.append(rows)
    return sentences


def train_stanza(out: Path, scratch: Path) -> None:
    sentences = treebank()
    train_tokenizer(sentences * 6, sentences, out, TINY)
    train_syntax(sentences * 2, sentences, out, TINY)
    entities = scratch / "entities.json"
    entities.write_text(json.dumps([[{"text": word[0], "ner": word[4]} for word in row] for row in ROWS]))
    run_trainer(
        ner_tagger,
        *("no_pretrain", "no_char"),
        train_file=entities,
        eval_file=entities,
        save_dir=out,
        save_name="ner.pt",
        hidden_dim=16,
        word_emb_dim=16,
        dropout=0,
        word_dropout=0,
        optim="adam",
        lr=0.05,
        max_steps=40,
        eval_interval=40,
    )


def bert_tokenizer() -> Any:
    """Knows the words above, and spells out any other."""
    characters = string.ascii_letters + string.digits + string.punctuation
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS, *characters]
    tokens += [f"##{character}" for character in characters]
    vocabulary = {token: index for index, token in enumerate(dict.fromkeys(tokens))}
    return BertTokenizer(vocab=vocabulary, do_lower_case=False)


def bert_config(**settings: Any) -> Any:
    settings.update(hidden_size=16, intermediate_size=16, num_hidden_layers=1, num_attention_heads=1)
    return BertConfig(vocab_size=len(bert_tokenizer()), max_position_embeddings=34, **settings)


def train_classifier(out: Path) -> None:
    """Labels are BIO, like dslim/bert-base-NER's. Windows hold only 32 tokens."""
    torch.manual_seed(0)
    tokenizer = bert_tokenizer()
    labels = ["O", "B-PER", "I-PER", "B-LOC", "B-ORG"]
    model = BertForTokenClassification(bert_config(id2label=dict(enumerate(labels))))
    targets = torch.zeros(len(tokenizer), dtype=torch.long)
    for form, *_, entity in (word for row in ROWS for word in row):
        targets[tokenizer.convert_tokens_to_ids(form)] = labels.index(
            entity.replace("S-", "B-").replace("E-", "I-")
        )
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    for _ in range(80):
        ids = torch.randint(len(tokenizer), (16, 32))
        optimizer.zero_grad()
        model(input_ids=ids, labels=targets[ids]).loss.backward()
        optimizer.step()
    model.save_pretrained(out)
    tokenizer.save_pretrained(out)


def train_coreference(out: Path, scratch: Path) -> None:
    """Learns that "She" is "Anna Silva", with LoRA adapters on an encoder, like the published model."""
    torch.manual_seed(0)
    encoder = scratch / "encoder"
    BertModel(bert_config()).save_pretrained(encoder)
    bert_tokenizer().save_pretrained(encoder)
    words = [(number, word[0]) for number, row in enumerate(ROWS[:2]) for word in row]
    document = {
        "document_id": "wb_1",
        "part_id": 0,
        "cased_words": [word for _, word in words],
        "sent_id": [number for number, _ in words],
        "speaker": ["_"] * len(words),
        "word_clusters": [[0, 5]],
        "span_clusters": [[[0, 2], [5, 6]]],
        "head2span": [[0, 0, 2], [5, 5, 6]],
    }
    data = scratch / "coreference.json"
    data.write_text(json.dumps([document] * 40))
    config = Config(
        **dict.fromkeys(["data_dir", "save_dir", "conll_log_dir"], str(scratch)),
        **dict.fromkeys(["train_data", "dev_data", "test_data"], str(data)),
        **dict.fromkeys(["lora", "bert_finetune", "singletons", "clusters_starts_are_singletons"], True),
        **dict.fromkeys(["full_pairwise", "save_each_checkpoint", "log_norms", "use_zeros"], False),
        **dict.fromkeys(["embedding_size", "hidden_size", "rough_k", "max_span_len"], 16),
        **dict.fromkeys(["dropout_rate", "lora_dropout", "bert_finetune_begin_epoch", "plateau_epochs"], 0),
        **dict.fromkeys(["n_hidden_layers", "train_epochs", "lora_rank", "lora_alpha"], 1),
        **dict.fromkeys(["section", "save_name"], "coref"),
        **dict.fromkeys(["lang_lr_attenuation", "lang_lr_weights"], ""),
        device="cpu",
        bert_model=str(encoder),
        bert_window_size=32,
        sp_embedding_size=64,
        a_scoring_batch_size=512,
        max_train_len=100,
        lora_target_modules=["query", "value"],
        lora_modules_to_save=[],
        learning_rate=0.02,
        bert_learning_rate=0.001,
        bce_loss_weight=0.5,
        tokenizer_kwargs={},
    )
    CorefModel(config=config).train()
    (scratch / "coref.pt").rename(out / "coref.pt")
