"""Each word's Universal Dependencies relation to its head, from Stanza's parser."""

from collections.abc import Sequence
from typing import Any

from pcl.knowledge.base import TaggerOptions, version_of
from pcl.knowledge.stanza_pipeline import load_pipeline, word_span
from pcl.records.tags import TAG_SETS, UNTAGGED, Tag

_RELATIONS = frozenset(TAG_SETS["dependencies"])


def known_relation(relation: str) -> str:
    """Treebanks keep adding subtypes, such as `obl:unmarked`. Those fall back to their base relation."""
    for candidate in (relation, relation.partition(":")[0]):
        if candidate in _RELATIONS:
            return candidate
    return UNTAGGED["dependencies"]


def relation_tags(document: Any) -> list[Tag]:
    """Where the words of a token share one span, the first gives it its relation."""
    relations: dict[tuple[int, int], str] = {}
    for word in document.iter_words():
        relations.setdefault(word_span(word), known_relation(word.deprel))
    return [Tag(*span, relation) for span, relation in relations.items()]


class DependencyTagger:
    def __init__(self, options: TaggerOptions) -> None:
        self._pipeline = load_pipeline("dependencies", options)
        self.version = version_of("dependencies", "stanza-depparse", self._pipeline.checksum)

    def tag(self, texts: Sequence[str]) -> list[list[Tag]]:
        return self._pipeline.tag(texts, relation_tags)
