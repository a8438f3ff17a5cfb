"""Tag each word with its Universal Dependencies relation to its head, using Stanza's parser."""

from collections.abc import Sequence
from typing import Any

from pcl.knowledge.base import TaggerOptions, make_version
from pcl.knowledge.stanza_pipeline import get_word_span, load_pipeline
from pcl.records.tags import TAG_SETS, UNTAGGED, Tag

_RELATIONS = frozenset(TAG_SETS["dependencies"])


def map_relation(relation: str) -> str:
    """Map a relation into our tag set. An unknown subtype, such as `obl:unmarked`, becomes its base."""
    for candidate in (relation, relation.partition(":")[0]):
        if candidate in _RELATIONS:
            return candidate
    return UNTAGGED["dependencies"]


def read_relation_tags(document: Any) -> list[Tag]:
    """Return a tag for each word. If a token's words share one span, the first word's relation is used."""
    relations: dict[tuple[int, int], str] = {}
    for word in document.iter_words():
        relations.setdefault(get_word_span(word), map_relation(word.deprel))
    return [Tag(*span, relation) for span, relation in relations.items()]


class DependencyTagger:
    def __init__(self, options: TaggerOptions) -> None:
        self._pipeline = load_pipeline("dependencies", options)
        self.version = make_version("dependencies", "stanza-depparse", self._pipeline.checksum)

    def tag(self, texts: Sequence[str]) -> list[list[Tag]]:
        return self._pipeline.tag(texts, read_relation_tags)
