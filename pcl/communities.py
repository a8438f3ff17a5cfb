"""The ten communities of Don't Patronize Me, found in a text by the words that name them."""

import re

_WORDS = {
    "disabled": r"disabled|disabilit(?:y|ies)",
    "homeless": r"homeless(?:ness)?",
    "hopeless": r"hopeless(?:ness|ly)?",
    "immigrant": r"immigrants?",
    "in-need": r"in[\s-]+need|needy",
    "migrant": r"migrants?",
    "poor-families": r"poor[\s-]+famil(?:y|ies)",
    "refugee": r"refugees?",
    "vulnerable": r"vulnerable",
    "women": r"wom[ae]n",
}
COMMUNITIES = tuple(_WORDS)
_MENTION = re.compile(r"\b(?:" + "|".join(f"({words})" for words in _WORDS.values()) + r")\b")


def mentioned(text: str) -> list[str]:
    return sorted({COMMUNITIES[(match.lastindex or 0) - 1] for match in _MENTION.finditer(text.lower())})
