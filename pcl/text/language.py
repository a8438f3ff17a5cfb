"""Telling text in another language, which an English model would pass as clean. In doubt, it is English."""

import re

import pycld2

_ENGLISH = ("en", "sco")  # CLD2 takes Scottish names for Scots
_NAMES = {"un": "another language", "zh-Hant": "Chinese"}
_MOST_ENGLISH_PERCENT = 20  # reports that quote in the original language stay above this
_LEAST_PERCENT = 50
_FEWEST_BYTES = 32
_MOST_CAPITALISED = 0.6
_WORD = re.compile(r"[^\W\d_]\S*")
_NOT_LATIN = re.compile(r"[^\W\d_\x00-\u036f\u1e00-\u1eff]")
# CLD2 refuses control characters, surrogates and non-characters.
_REFUSED = re.compile(
    "[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef\ufffe\uffff\U0001fffe-\U0010ffff]"
)


def foreign_reason(text: str) -> str | None:
    """Why the text can't be scored, if it is in another language."""
    text = _REFUSED.sub(" ", text)
    other_script = not text.isascii() and len(_NOT_LATIN.findall(text)) > len(text) / 2
    _, size, found = pycld2.detect(text, isPlainText=True, bestEffort=other_script)
    name, code, share, _ = found[0]
    if sum(percent for _, code, percent, _ in found if code in _ENGLISH) > _MOST_ENGLISH_PERCENT:
        return None
    if not other_script and (
        code == "un" or share < _LEAST_PERCENT or size < _FEWEST_BYTES or _is_names(text)
    ):
        return None
    language = _NAMES.get(code, name.replace("_", " ").title())
    return f"the text is in {language}, and only English is scored"


def _is_names(text: str) -> bool:
    """A team sheet or a headline: its names show where people come from, not the writer's language."""
    words = _WORD.findall(text)
    if text.isupper():
        return len(words) < 12 or text.count(",") > len(words) / 5
    if sum(word.islower() and len(word) > 6 for word in words) >= 3:  # more than a van or a de
        return False
    return sum(word[0].isupper() for word in words) > _MOST_CAPITALISED * len(words)
