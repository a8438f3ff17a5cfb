"""Trains a small tokenizer, part-of-speech tagger and parser with Stanza's own trainers.

    python -m benchmarks.stanza_models TREEBANK_FOLDER OUT

OUT can stand in for Stanza's published models where those can't be downloaded. The tests train their
tiny models with the same functions.
"""

import argparse
import io
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType

from stanza.models import parser, tagger, tokenizer
from stanza.models.common.utils import ud_scores

from pcl.knowledge import TaggerOptions
from pcl.knowledge.base import quiet
from pcl.knowledge.stanza_pipeline import load_pipeline

Row = list[str]
"""The ten columns of a CoNLL-U line."""
Sentence = list[Row]
ID, FORM, LEMMA, FEATS, DEPS, MISC = 0, 1, 2, 5, 8, 9
TOKENIZER_CHARACTERS = 250


@dataclass(frozen=True)
class Size:
    width: int
    tokenizer_steps: int
    tagger_steps: int
    parser_steps: int
    batch_sentences: int
    dropout: float
    learning_rate: float


SMALL = Size(
    width=96,
    tokenizer_steps=1000,
    tagger_steps=700,
    parser_steps=1600,
    batch_sentences=32,
    dropout=0.2,
    learning_rate=0.005,
)


def run_trainer(trainer: ModuleType, *switches: str, **options: object) -> None:
    """Stanza's trainers are command lines, so this spells the options out as one."""
    arguments = [f"--{switch}" for switch in switches]
    arguments += [f"--{name}={value}" for name, value in options.items()]
    with quiet("stanza"):
        trainer.main([*arguments, "--shorthand=en_small", "--device=cpu"])


def read_documents(treebank: Path) -> list[list[Sentence]]:
    """Words only: `don't` becomes two tokens, which saves a model for multi-word tokens."""
    documents: list[list[Sentence]] = []
    for path in sorted(treebank.glob("*.conllu")):
        content = path.read_text(encoding="utf-8")
        for block in content.strip().split("\n\n"):
            if "# newdoc" in block or "# newdoc" not in content or not documents:
                documents.append([])
            rows = [line.split("\t") for line in block.split("\n") if not line.startswith("#")]
            documents[-1].append(_words(rows))
    return documents


def _words(rows: Sentence) -> Sentence:
    words = {int(row[ID]): row for row in rows if row[ID].isdigit()}
    for row in rows:
        if "-" in row[ID]:
            first, last = map(int, row[ID].split("-"))
            for number in range(first, last + 1):
                words[number][MISC] = row[MISC] if number == last else "SpaceAfter=No"
    for word in words.values():
        # There will be no lemmatizer, so the parser must learn from what it is going to see.
        word[LEMMA], word[FEATS], word[DEPS] = word[FORM], "_", "_"
    return list(words.values())


def write_conllu(sentences: Sequence[Sentence], path: Path) -> Path:
    blocks = ("".join("\t".join(row) + "\n" for row in sentence) + "\n" for sentence in sentences)
    path.write_text("".join(blocks), encoding="utf-8")
    return path


def running_text(sentences: Sequence[Sentence]) -> tuple[str, str]:
    """Paragraphs of three sentences, and a digit a character: 1 ends a token and 2 a sentence."""
    text, labels = [], []
    for number, sentence in enumerate(sentences, 1):
        for word in sentence:
            last = word is sentence[-1]
            text.append(word[FORM])
            labels.append("0" * (len(word[FORM]) - 1) + ("2" if last else "1"))
            if last and number % 3 == 0:
                text.append("\n\n")
                labels.append("\n\n")
            elif last or "SpaceAfter=No" not in word[MISC]:
                text.append(" ")
                labels.append("0")
    return "".join(text).rstrip(), "".join(labels).rstrip("0\n")


def train_tokenizer(train: Sequence[Sentence], validation: Sequence[Sentence], out: Path, size: Size) -> None:
    # The trainer drops longer sentences itself, but fails if that empties the first paragraph.
    train = [sentence for sentence in train if len(running_text([sentence])[0]) < TOKENIZER_CHARACTERS]
    with TemporaryDirectory() as folder:
        files = {}
        for prefix, sentences in (("", train), ("dev_", validation)):
            for name, content in zip(("txt_file", "label_file"), running_text(sentences), strict=True):
                files[prefix + name] = Path(folder, prefix + name)
                files[prefix + name].write_text(content, encoding="utf-8")
        files["mwt_json_file"] = Path(folder, "mwt.json")
        files["mwt_json_file"].write_text(json.dumps([]))
        run_trainer(
            tokenizer,
            "no-hierarchical",
            **files,
            lang="en",
            save_dir=out,
            save_name="tokenize.pt",
            emb_dim=16,
            hidden_dim=32,
            max_seqlen=TOKENIZER_CHARACTERS,
            batch_size=size.batch_sentences // 2,
            steps=size.tokenizer_steps,
            eval_steps=size.tokenizer_steps // 2,
            dropout=size.dropout / 2,
            unit_dropout=0.05,
            feat_unit_dropout=0.05,
            lr0=size.learning_rate * 2,
        )


def train_syntax(train: Sequence[Sentence], validation: Sequence[Sentence], out: Path, size: Size) -> None:
    """The part-of-speech tagger and the parser."""
    with TemporaryDirectory() as folder:
        shared = {
            "train_file": write_conllu(train, Path(folder, "train.conllu")),
            "eval_file": write_conllu(validation, Path(folder, "validation.conllu")),
            "lang": "en",
            "save_dir": out,
            "hidden_dim": size.width,
            "word_emb_dim": size.width // 2,
            "deep_biaff_hidden_dim": size.width // 2,
            "tag_emb_dim": size.width // 4,
            "word_cutoff": 2,
            "dropout": size.dropout,
            "word_dropout": size.dropout / 2,
            "optim": "adam",
            "lr": size.learning_rate,
        }
        run_trainer(
            tagger,
            *("no_pretrain", "no_second_optim", "fix_eval_interval"),
            **shared,
            save_name="pos.pt",
            num_layers=1,
            char_emb_dim=16,
            char_hidden_dim=size.width // 2,
            transformed_dim=size.width // 2,
            composite_deep_biaff_hidden_dim=8,
            batch_size=size.batch_sentences,
            max_steps=size.tagger_steps,
            eval_interval=size.tagger_steps // 5,
        )
        run_trainer(
            parser,
            *("no_pretrain", "no_second_optim", "no_char", "no_ufeats", "no_checkpoint", "no_plateau"),
            **shared,
            save_name="depparse.pt",
            num_layers=2,
            batch_size=size.batch_sentences * 12,  # The parser counts words.
            max_steps=size.parser_steps,
            eval_interval=size.parser_steps // 5,
        )


def evaluate(held_out: Sequence[Sentence], models: Path) -> dict[str, float]:
    """F1 from raw text by the CoNLL 2018 scorer, which ignores the subtypes of relations."""
    pipeline = load_pipeline("dependencies", TaggerOptions(models, download=False, stanza_models=models))
    document = pipeline.annotate(running_text(held_out)[0])
    with TemporaryDirectory() as folder:
        gold = write_conllu(held_out, Path(folder, "gold.conllu"))
        scores = ud_scores(str(gold), io.StringIO(f"{document:C}\n\n"))
    return {name: scores[name].f1 for name in ("Words", "Sentences", "UPOS", "UAS", "LAS")}


def main() -> None:
    command = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    command.add_argument("treebank", type=Path, help="a folder of .conllu files")
    command.add_argument("out", type=Path, help="the folder for the models")
    arguments = command.parse_args()
    documents = read_documents(arguments.treebank)
    if len(documents) < 10:
        command.error(f"{arguments.treebank} needs .conllu files with at least 10 documents")

    held_out: list[Sentence] = []
    validation: list[Sentence] = []
    train: list[Sentence] = []
    for number, document in enumerate(documents):
        {0: held_out, 1: validation}.get(number % 10, train).extend(document)
    print(f"Sentences: {len(train)} training, {len(validation)} validation, {len(held_out)} held out")

    for step in (train_tokenizer, train_syntax):
        started = time.perf_counter()
        step(train, validation, arguments.out, SMALL)
        print(f"{step.__name__}: {time.perf_counter() - started:.0f} s", flush=True)
    for name, score in evaluate(held_out, arguments.out).items():
        print(f"{name}: {100 * score:.1f}")


if __name__ == "__main__":
    main()
