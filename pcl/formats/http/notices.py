"""Recognise the notices that servers send with status 200 in place of an article or a feed."""

import re
from collections.abc import Collection

from pcl.records.articles import NewsRow
from pcl.records.errors import InputError

_MAX_CHARACTERS = 800
_WORDING = re.compile(
    r"""\b(?: too\ many\ (?:requests|connections) | rate[\ -]limit(?:ed|\ exceeded|\ reached)
        | (?:down|offline|unavailable)\ for\ (?:\w+\ )?maintenance | maintenance\ mode
        | (?:site|website|server|we)\b[^.\n]{0,60}\ maintenance | ^(?:under\ )?maintenance$
        | (?:service|temporarily)\ unavailable | try\ again\ (?:later|soon|in)
        | (?:we|site|website)\b[^.\n]{0,20}\ be\ (?:right\ )?back | bad\ gateway | gateway\ time-?out
        | internal\ server\ error | database\ connection | access\ denied
        | ^(?:40[134]\ )?(?:forbidden|not\ found)$
    )\b""",
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)


def refuse_notice(rows: list[NewsRow], stored: Collection[str]) -> None:
    """Raise InputError if a page is a server's notice. `stored` holds the texts stored from its URL so far.

    A notice is short. It either has no date and the usual wording, or it would replace a longer article with
    which it shares neither the headline nor a paragraph.
    """
    texts = [text for row in rows for text in (row.title, row.standfirst, *row.paragraphs) if text]
    length = sum(map(len, texts))
    if (
        not texts
        or length > _MAX_CHARACTERS
        or any(text in stored for text in texts if text != rows[0].title)
    ):
        return
    is_worded_so = not rows[0].published_at and _WORDING.search("\n".join(texts))
    is_unrelated = rows[0].title not in stored and length < sum(map(len, stored))
    if is_worded_so or is_unrelated:
        raise InputError(
            f"it looks like a server's notice, not an article: {' '.join(texts)[:80]!r}. "
            "If it is news, save its text as a .txt file"
        )
