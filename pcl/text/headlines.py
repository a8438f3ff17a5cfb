"""Tell a headline from a title that is only a file name."""

import re

_FILE_NAME = re.compile(
    r".*\.(?:docx?|odt|rtf|txt|md|html?|pdf|indd|csv|xlsx?|jpe?g|png) | [^\s_]*_\S* | Microsoft\ Word\ -\ .*",
    re.VERBOSE | re.IGNORECASE,
)


def is_headline(title: str) -> bool:
    """Return whether a title is text for readers, rather than a name such as `draft 2.docx` or `IMG_0412`."""
    return not _FILE_NAME.fullmatch(title)


def repeats_headline(paragraph: str, headline: str) -> bool:
    """Return whether a paragraph is the headline again, apart from case, spacing and a final full stop."""
    if len(paragraph) > 2 * len(headline):  # the usual case, and quick to check
        return False
    return paragraph.casefold().rstrip(".").split() == headline.casefold().rstrip(".").split()
