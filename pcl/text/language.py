"""Detect text that is not in English, which the models would score as clean. In doubt, assume English."""

import re
from functools import cache
from typing import Any

try:
    import pycld2
except ImportError:  # it has no wheel for some platforms, where pcl installs py3langid instead
    pycld2 = None

_ENGLISH = ("en", "sco")  # the detector, CLD2, mistakes English with Scottish names for Scots
_NAMES = {"un": "another language", "zh-Hant": "Chinese"}
_MAX_ENGLISH_PERCENT = 20  # reports that quote in the original language stay above this
_MIN_FOREIGN_PERCENT = 50
_MIN_BYTES = 32
# py3langid mistakes some headlines for Nigerian Pidgin (pcm). Its zxx means "no language".
_NOT_FOREIGN_FOR_LANGID = ("en", "pcm", "zxx")
_MIN_LANGID_PROBABILITY = 0.9
_MAX_CAPITALISED_SHARE = 0.6
_WORD = re.compile(r"[^\W\d_]\S*")
_NOT_LATIN = re.compile(r"[^\W\d_\x00-\u036f\u1e00-\u1eff]")
# CLD2 refuses control characters, surrogates and non-characters.
_REFUSED = re.compile(
    "[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef\ufffe\uffff\U0001fffe-\U0010ffff]"
)


def check_language(text: str) -> str | None:
    """Return the reason for not scoring the text if it is in another language, and None if it is English."""
    text = _REFUSED.sub(" ", text)
    other_script = not text.isascii() and len(_NOT_LATIN.findall(text)) > len(text) / 2
    detect = _detect_with_cld2 if pycld2 else _detect_with_langid
    language = detect(text, other_script)
    if language is None or (not other_script and _is_mostly_names(text)):
        return None
    return f"the text is in {language}, and only English is scored"


def _detect_with_cld2(text: str, other_script: bool) -> str | None:
    """Return the name of the text's language, or None if it is English or in doubt."""
    _, size, found = pycld2.detect(text, isPlainText=True, bestEffort=other_script)
    name, code, share, _ = found[0]
    if sum(percent for _, code, percent, _ in found if code in _ENGLISH) > _MAX_ENGLISH_PERCENT:
        return None
    if not other_script and (code == "un" or share < _MIN_FOREIGN_PERCENT or size < _MIN_BYTES):
        return None
    return str(_NAMES.get(code, name.replace("_", " ").title()))


def _detect_with_langid(text: str, other_script: bool) -> str | None:
    """Do the same with py3langid. It finds only one language in a text, so each line is judged separately."""
    lines = [(len(line), *_load_langid().classify(line)) for line in text.splitlines() if line.strip()]
    english = sum(size for size, code, _ in lines if code == "en")
    foreign = sum(
        size
        for size, code, probability in lines
        if code not in _NOT_FOREIGN_FOR_LANGID and probability >= _MIN_LANGID_PROBABILITY
    )
    if 100 * english > _MAX_ENGLISH_PERCENT * len(text):
        return None
    if not other_script and (100 * foreign < _MIN_FOREIGN_PERCENT * len(text) or foreign < _MIN_BYTES):
        return None
    return _NAMES["un"]


@cache
def _load_langid() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def _is_mostly_names(text: str) -> bool:
    """Return whether the text is mostly names, as in a team sheet. Names mislead the language detector."""
    words = _WORD.findall(text)
    if text.isupper():
        return len(words) < 12 or text.count(",") > len(words) / 5
    if (
        sum(word.islower() and len(word) > 6 for word in words) >= 3
    ):  # real words, not name particles like "van"
        return False
    return sum(word[0].isupper() for word in words) > _MAX_CAPITALISED_SHARE * len(words)
