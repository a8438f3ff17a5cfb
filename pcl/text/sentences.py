"""Split a text into sentences. Saved models depend on these rules: changing them needs a new model format."""

import re

from pcl.text.canonical import Canonical, canonical

_ABBREVIATIONS = "Mr Mrs Ms Dr Prof Rev Ven Hon Sen Rep Gov Gen Col Lt Sgt Capt St Mt No Rs vs".split()
_AFTER_ABBREVIATION = "".join(rf"(?<!\b{word}\.)" for word in ("[A-Z]", *_ABBREVIATIONS))
_GAP = re.compile(rf"""(?:(?<=[.!?]){_AFTER_ABBREVIATION}|(?<=[.!?]["')\]])) (?=["'(\[]?[^\Wa-z])""")


def split_sentences(form: Canonical) -> list[Canonical]:
    """Return the sentences of a canonical text, each with its offsets into the whole original text."""
    gaps = [gap.start() for gap in _GAP.finditer(form.text)]
    bounds = zip([0, *(gap + 1 for gap in gaps)], [*gaps, len(form.text)], strict=True)
    return [Canonical(form.text[a:b], form.starts[a:b], form.ends[a:b]) for a, b in bounds]


def split_passages(text: str, by_sentence: bool) -> list[Canonical]:
    """Return a text's canonical form as one passage, or as one for each sentence."""
    whole = canonical(text)
    return split_sentences(whole) if by_sentence else [whole]
