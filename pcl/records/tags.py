"""The knowledge sources and their tag sets, shared by the taggers and the models that read tags."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, get_args

Source = Literal["entities", "dependencies", "coreference", "sentiment"]


class Tag(NamedTuple):
    """A label on the characters `text[start:end]`."""

    start: int
    end: int
    label: str


@dataclass(frozen=True)
class Document:
    """A text as stored, and its tags as offsets into it."""

    text: str
    tags: Mapping[Source, Sequence[Tag]] = field(default_factory=dict)


@dataclass(frozen=True)
class TagFailure:
    """Returned in place of the tags of a text that could not be tagged."""

    reason: str


SOURCES: tuple[Source, ...] = get_args(Source)

ENTITY_TYPES = ("ORG", "PER", "LOC", "MISC")
COREFERENCE_CLUSTERS = 51

# The 37 relations of Universal Dependencies 2, and the 26 subtypes that ULFRI treats as separate tags.
_RELATIONS = """
    acl advcl advmod amod appos aux case cc ccomp clf compound conj cop csubj dep det discourse dislocated
    expl fixed flat goeswith iobj list mark nmod nsubj nummod obj obl orphan parataxis punct reparandum
    root vocative xcomp
"""
_SUBTYPES = """
    acl:relcl advmod:emph advmod:lmod aux:pass cc:preconj compound:lvc compound:prt compound:redup
    compound:svc csubj:pass det:numgov det:nummod det:poss expl:impers expl:pass expl:pv flat:foreign
    flat:name nmod:poss nmod:tmod nsubj:pass nummod:gov obl:agent obl:arg obl:lmod obl:tmod
"""

# Table 3 of ULFRI (Klemen and Robnik-Šikonja, SemEval 2022). Trained models index tags by position,
# so the order must never change.
TAG_SETS: dict[Source, tuple[str, ...]] = {
    "entities": ("O", *(f"{part}-{kind}" for kind in ENTITY_TYPES for part in "BIES")),
    "dependencies": tuple(sorted(_RELATIONS.split() + _SUBTYPES.split())),
    "coreference": ("O", *(f"ENT{number}" for number in range(COREFERENCE_CLUSTERS))),
    "sentiment": ("NEG", "OBJ", "POS", "UNK"),
}

# The label of characters that no span covers.
UNTAGGED: dict[Source, str] = {
    "entities": "O",
    "dependencies": "dep",
    "coreference": "O",
    "sentiment": "UNK",
}
