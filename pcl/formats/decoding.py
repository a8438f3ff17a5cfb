"""Opening a file as text, a line at a time."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import chardet

from pcl.errors import InputError

MAX_ROW_CHARACTERS = 10_000_000

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_BLOCK = 2**16
_UNDECODED = re.compile("[\ud800-\udfff]")


def lines(path: Path) -> Iterator[str]:
    """Each ends in a newline, whatever the file's line ends. NUL, which PostgreSQL refuses, is dropped."""
    encoding = chardet.detect(_sample(path), include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise InputError("this is not a text file")
    blank = True
    with path.open(encoding=encoding, errors="surrogateescape") as file:
        for number, line in enumerate(iter(partial(file.readline, MAX_ROW_CHARACTERS + 1), ""), 1):
            if len(line) > MAX_ROW_CHARACTERS:
                raise InputError(
                    f"line {number} is longer than the limit of {MAX_ROW_CHARACTERS:,} characters"
                )
            blank = blank and line.isspace()
            yield line.replace("\0", "")
    if blank:
        raise InputError("the file is empty")


def decoded(text: str) -> str:
    """`lines` lets stray bytes through, so that they cost one row and not the file."""
    if not text.isascii() and _UNDECODED.search(text):
        raise InputError("some bytes are not text in the file's encoding; save the file as UTF-8")
    return text


def _sample(path: Path) -> bytes:
    """The first stretch that isn't plain ASCII, since only that tells encodings apart."""
    with path.open("rb") as file:
        for block in iter(partial(file.read, _BLOCK), b""):
            if not block.isascii() or block.count(0) > len(block) / 4:
                return block + file.read(_BLOCK)
    return b""
