"""Tokenize tagged texts into windows."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from tokenizers import Encoding, Tokenizer

from pcl.config.recipes.schema import Member
from pcl.records.tags import COREFERENCE_CLUSTERS, TAG_SETS, UNTAGGED, Document, Source, Tag
from pcl.text.canonical import Canonical, canonical
from pcl.text.sentences import split_sentences

_TAG_IDS = {source: {label: index for index, label in enumerate(tags)} for source, tags in TAG_SETS.items()}


@dataclass(frozen=True, eq=False)
class Window:
    """Up to `max_tokens` consecutive tokens of a text, with their tag ids ([sources][tokens]) and offsets."""

    ids: list[int]
    tags: list[list[int]]
    form: Canonical
    offsets: list[tuple[int, int]]  # into the canonical form

    def places(self) -> list[slice]:
        """Return each token's slice of the stored text. A special token's slice is empty."""
        starts, ends = self.form.starts, self.form.ends
        return [slice(starts[a], ends[b - 1]) if a < b <= len(ends) else slice(0) for a, b in self.offsets]

    def __len__(self) -> int:
        return len(self.ids)


class Reader:
    """Tokenizes the canonical form of documents into windows that overlap by a quarter.

    With `sentences`, each sentence of a longer text is also a window of its own.
    """

    def __init__(
        self, tokenizer: Tokenizer, max_tokens: int, sources: Sequence[Source], sentences: bool = False
    ) -> None:
        tokenizer.no_padding()
        tokenizer.enable_truncation(max_tokens, stride=max_tokens // 4)
        tokenizer.encode_special_tokens = True  # "<s>" in an article is text, not a control token
        self.tokenizer = tokenizer
        self.sources = sources
        self.sentences = sentences

    @classmethod
    def for_member(cls, options: Member, tokenizer: Tokenizer) -> Self:
        return cls(tokenizer, options.max_tokens, options.knowledge, options.sentences)

    def windows(self, documents: Sequence[Document], *, whole_only: bool = False) -> list[list[Window]]:
        """Return each document's windows. The first of them is the start of the whole text."""
        passages = [self._split(document, whole_only) for document in documents]
        by_passage = iter(self.read_passages(documents, passages))
        return [[window for _ in parts for window in next(by_passage)] for parts in passages]

    def read_passages(
        self, documents: Sequence[Document], passages: Sequence[Sequence[Canonical]]
    ) -> list[list[Window]]:
        """Return the windows of each passage, given some passages of each document."""
        parts = [(each, form) for each, forms in zip(documents, passages, strict=True) for form in forms]
        # A network needs at least one token to pool over.
        encodings = self.tokenizer.encode_batch([form.text or "." for _, form in parts])
        return [self._windows(*part, encoding) for part, encoding in zip(parts, encodings, strict=True)]

    def _split(self, document: Document, whole_only: bool) -> list[Canonical]:
        whole = canonical(document.text)
        sentences = split_sentences(whole) if self.sentences and not whole_only else []
        return [whole, *sentences] if len(sentences) > 1 else [whole]

    def _windows(self, document: Document, form: Canonical, encoding: Encoding) -> list[Window]:
        by_character = [_tag_characters(form, source, document.tags[source]) for source in self.sources]
        windows = []
        for part in (encoding, *encoding.overflowing):
            # A token takes the tag of its last character. Special tokens end at 0 and stay untagged.
            tags = [[ids[end] for _, end in part.offsets] for ids in by_character]
            windows.append(Window(part.ids, tags, form, part.offsets))
        return windows


def _tag_characters(form: Canonical, source: Source, tags: Sequence[Tag]) -> list[int]:
    """Return tag ids by character. Item 0 is "untagged", and item i + 1 is the tag of character i."""
    numbers = _TAG_IDS[source]
    if source == "coreference":
        # As in ULFRI, clusters get random numbers, or the embeddings of low numbers would get most of the
        # training. The text is the seed.
        shuffled = random.Random(form.text).sample(range(1, COREFERENCE_CLUSTERS + 1), COREFERENCE_CLUSTERS)
        numbers = dict(zip(TAG_SETS[source], [0, *shuffled], strict=True))
    ids = [numbers[UNTAGGED[source]]] * (len(form.text) + 2)
    for start, end, label in map(form.from_original, tags):
        ids[start + 1 : end + 1] = [numbers[label]] * (end - start)
    return ids
