from collections.abc import Iterable

from pcl.knowledge import Tagger
from pcl.records.tags import Tag


def spell(text: str, tags: Iterable[Tag]) -> str:
    """Tags in a form that reads well in an assertion: `Kenya/S-LOC`."""
    return " ".join(f"{text[start:end]}/{label}" for start, end, label in tags)


def tagged(tagger: Tagger, text: str) -> str:
    (tags,) = tagger.tag([text])
    return spell(text, tags)
