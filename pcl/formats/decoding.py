"""Opening a file as text."""

import re
from collections.abc import Generator
from functools import partial
from pathlib import Path

import chardet

from pcl.formats import limits
from pcl.records.errors import InputError

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
# UTF-8 and Latin-1 are often declared wrongly, and `lines` reads both without being told.
_DECLARED = re.compile(
    r"""(?:charset|encoding)\s*=\s*["']?
        (windows-125[013-8]|iso-8859-(?:1[0345]|[2-9])|koi8-[ru]|gb(?:k|2312|18030)|big5|shift_jis|euc-[jk][pr])
    """,
    re.VERBOSE | re.IGNORECASE,
)


def lines(path: Path, *, cut: bool = False) -> Generator[str, None, None]:
    """Each ends in a newline, whatever the file's line ends. NUL, which PostgreSQL refuses, is dropped.

    A line past the limit is refused, or with `cut` comes in parts.
    """
    longest = limits.LINE_CHARACTERS
    encoding = chardet.detect(start(path), include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise InputError("this is not a text file")
    blank = True
    with path.open(encoding=encoding if "16" in encoding else "utf-8", errors="surrogateescape") as file:
        for number, line in enumerate(iter(partial(file.readline, longest + 1), ""), 1):
            if len(line) > longest and not cut:
                raise InputError(f"line {number} is longer than the limit of {longest:,} characters")
            if not line.isascii():
                line = _mended(line.removeprefix("\ufeff"))
            blank = blank and not line.strip()
            yield line.replace("\0", "")
    if blank:
        raise InputError("the file is empty")


def whole_text(path: Path) -> str:
    return "".join(lines(path, cut=True))


def markup_text(path: Path, content_type: str) -> str:
    """HTML or XML, which may name its own encoding, or have it named by its server."""
    declarations = re.findall(r"<(?:\?xml|meta)[^>]*", start(path)[:4096].decode("latin-1"), re.IGNORECASE)
    if declared := _DECLARED.search(" ".join([content_type, *declarations])):
        return path.read_text(declared[1], errors="replace").replace("\0", "")
    return whole_text(path)


def start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(2**14)


def _mended(line: str) -> str:
    """Each line is UTF-8 or Windows-1252 on its own, since files of both get pasted together."""
    try:
        line.encode()
    except UnicodeEncodeError:
        import ftfy

        return ftfy.fix_encoding(line.encode(errors="surrogateescape").decode("sloppy-windows-1252"))
    return line
