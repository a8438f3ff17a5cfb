"""Split an article's source, section or byline into names, and find one name in it.

Both use the same separators, so that a filter by a name finds exactly the articles of that name's group.
"""

import re

ANY_QUOTE = re.compile("['‘’\"“”]")

_SPACE = r"[\s\u00a0\u2007\u202f]"  # PostgreSQL's \s leaves out the no-break spaces
_BY = f"^{_SPACE}*by:?{_SPACE}+"
_SEPARATORS = {
    "section": "[,;]",
    "author": f"[,;&|/()]|{_SPACE}(?:and|with){_SPACE}|{_BY}",
}


def list_names(field: str, value: str) -> list[str]:
    """Return the names in a `source`, `section` or `author`. A source is always one name."""
    parts = re.split(f"(?i){_SEPARATORS[field]}", value) if field in _SEPARATORS else [value]
    return [" ".join(part.split()) for part in parts if re.search(r"\w", part)]


def remove_by(byline: str) -> str:
    """Return a byline without an opening "By"."""
    return re.sub(f"(?i){_BY}", "", byline)


def build_name_pattern(field: str, name: str) -> str:
    """Return the regular expression that finds a whole name, whatever its case, quote marks and spacing."""
    words = ANY_QUOTE.sub(ANY_QUOTE.pattern, f"{_SPACE}+".join(map(re.escape, name.split())))
    separator = f"|{_SEPARATORS[field]}" if field in _SEPARATORS else ""
    return f"(?i)(^{separator}){_SPACE}*{words}{_SPACE}*(${separator})"
