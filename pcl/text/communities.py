"""The ten communities of Don't Patronize Me, found in a text by the words that name them."""

import re

# The words of each, and a stem near the start of all of them. A stem is far quicker to find than a pattern.
_WORDS = {
    "disabled": ("disab", r"disabled|disabilit(?:y|ies)"),
    "homeless": ("homeless", r"homeless(?:ness)?"),
    "hopeless": ("hopeless", r"hopeless(?:ness|ly)?"),
    "immigrant": ("immigrant", r"immigrants?"),
    "in-need": ("need", r"in[\s-]+need|needy"),
    "migrant": ("migrant", r"migrants?"),
    "poor-families": ("poor", r"poor[\s-]+famil(?:y|ies)"),
    "refugee": ("refugee", r"refugees?"),
    "vulnerable": ("vulnerable", r"vulnerable"),
    "women": ("wom", r"wom[ae]n"),
}
COMMUNITIES = tuple(_WORDS)
_MENTIONS = [(name, stem, re.compile(rf"\b(?:{words})\b")) for name, (stem, words) in sorted(_WORDS.items())]
_BEFORE_STEM = 20


def mentioned(text: str) -> list[str]:
    text = text.lower()
    return [
        name
        for name, stem, words in _MENTIONS
        if stem in text and words.search(text, text.find(stem) - _BEFORE_STEM)
    ]
