"""Find which of the ten communities of the Don't Patronize Me data set a text mentions."""

import re

# For each community: a stem, and the pattern of its words. A substring search for the stem is much faster
# than the pattern, so the pattern is only tried from just before the stem.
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


def find_communities(text: str) -> list[str]:
    """Return the communities that the text mentions, in alphabetical order."""
    text = text.lower()
    return [
        name
        for name, stem, words in _MENTIONS
        if stem in text and words.search(text, text.find(stem) - _BEFORE_STEM)
    ]
