"""Compile the regular expressions of a house style, so that typography makes no difference to a match."""

import math
import re
from functools import lru_cache
from typing import TYPE_CHECKING

from pcl.text.canonical import fold_typography

if TYPE_CHECKING:
    import regex

# A gap between words, unless it is part of an escape, a character class or a group's flags.
_GAP = re.compile(r"(?P<syntax>\\.|\[\^?\]?(?:\\.|[^\]])*\]|\(\?[a-zA-Z]*-[a-zA-Z]+[:)])|-| +")
_ANY_GAP = r"(?:\s++|-(?:[ \r]*\n\s*)?+)"  # a line may break after a hyphen
_MAX_REPEATS = 100_000  # compiling writes out each counted repeat, and nested counts multiply


@lru_cache(maxsize=10_000)
def compile_pattern(pattern: str) -> "regex.Pattern[str]":
    """Compile a pattern that matches whole words, in any letter case, in text from `fold_typography`.

    A space or a hyphen in it matches either. Raise ValueError if it is not usable.
    """
    import regex  # unlike `re`, it can stop a match that takes too long

    if re.search(r"[\x00-\x1f]", pattern):
        raise ValueError(r"it holds a line break or another control character. Put 'single quotes' around \b")
    if math.prod(int(count) or 1 for count in re.findall(r"\{(\d+)", pattern)) > _MAX_REPEATS:
        raise ValueError("its counts in braces are too large")
    folded = fold_typography(pattern).text
    flexible = _GAP.sub(lambda found: found["syntax"] or _ANY_GAP, folded)
    try:
        if regex.fullmatch(flexible, "", timeout=1):
            raise ValueError("it matches even where there is no text. Look for a stray |, ? or *")
        return regex.compile(rf"(?<!\w)(?:{flexible})(?!\w)", regex.IGNORECASE)
    except (regex.error, RecursionError, MemoryError, TimeoutError) as error:
        cause = getattr(error, "msg", "it is nested too deeply")
        raise ValueError(f"it is not a valid regular expression ({cause})") from error
