"""Tag named entities with Stanza, and map any recognizer's labels to those of CoNLL-2003."""

from collections.abc import Iterable, Sequence
from typing import Any

from pcl.knowledge.base import TaggerOptions, make_version
from pcl.knowledge.stanza_pipeline import load_pipeline
from pcl.records.tags import Tag

# OntoNotes' types and common spellings. CoNLL-2003 has no types for dates, amounts and the like.
_ALIASES = {
    "PER": ("PERSON",),
    "ORG": ("ORGANIZATION", "ORGANISATION", "CORPORATION"),
    "LOC": ("LOCATION", "GPE", "FAC"),
    "MISC": ("NORP", "EVENT", "LANGUAGE", "LAW", "PRODUCT", "WORK_OF_ART"),
}
_TYPES = {name: kind for kind, aliases in _ALIASES.items() for name in (kind, *aliases)}


def split_label(label: str) -> tuple[str, str | None]:
    """Split an IO, BIO, BIOES or BILOU label into its position letter and its CoNLL type, if any."""
    label = label.upper()
    position, name = (label[0], label[2:]) if label[1:2] in ("-", "_") else ("I", label)
    return position, _TYPES.get(name)


def to_bioes(words: Iterable[Tag]) -> list[Tag]:
    """Convert the labels of a sentence's words to valid BIOES tags, even if their sequence is invalid."""
    entities: list[tuple[str, list[Tag]]] = []
    open_kind = None
    for word in words:
        position, kind = split_label(word.label)
        if kind is not None:
            if kind != open_kind or position in "BSU":
                entities.append((kind, []))
            entities[-1][1].append(word)
        open_kind = None if position in "ELSU" else kind
    tags = []
    for kind, members in entities:
        positions = "S" if len(members) == 1 else "B" + "I" * (len(members) - 2) + "E"
        for word, position in zip(members, positions, strict=True):
            tags.append(Tag(word.start, word.end, f"{position}-{kind}"))
    return tags


def _read_entity_tags(document: Any) -> list[Tag]:
    sentences = (sentence.tokens for sentence in document.sentences)
    words = ([Tag(token.start_char, token.end_char, token.ner) for token in tokens] for tokens in sentences)
    return [tag for sentence in words for tag in to_bioes(sentence)]


class StanzaEntityTagger:
    def __init__(self, options: TaggerOptions) -> None:
        self._pipeline = load_pipeline("entities", options)
        self.version = make_version("entities", "stanza-ner", self._pipeline.checksum)

    def tag(self, texts: Sequence[str]) -> list[list[Tag]]:
        return self._pipeline.tag(texts, _read_entity_tags)
