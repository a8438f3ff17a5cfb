"""Decode a file as text."""

import re
from collections.abc import Generator
from functools import partial
from pathlib import Path

import chardet

from pcl.formats import limits
from pcl.records.errors import InputError

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
# UTF-8 and Latin-1 are often declared wrongly, so they are left to `read_lines` to detect.
_DECLARED = re.compile(
    r"""(?:charset|encoding)\s*=\s*["']?
        (windows-125[013-8]|iso-8859-(?:1[0345]|[2-9])|koi8-[ru]|gb(?:k|2312|18030)|big5|shift_jis|euc-[jk][pr])
    """,
    re.VERBOSE | re.IGNORECASE,
)


def read_lines(path: Path, *, cut: bool = False) -> Generator[str, None, None]:
    """Yield the file's lines, with Unix line ends and without NUL characters, which PostgreSQL refuses.

    A line over the length limit raises InputError. With `cut`, it is yielded in pieces instead.
    """
    longest = limits.LINE_CHARACTERS
    encoding = chardet.detect(read_start(path), include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise InputError("this is not a text file")
    is_blank = True
    with path.open(encoding=encoding if "16" in encoding else "utf-8", errors="surrogateescape") as file:
        for number, line in enumerate(iter(partial(file.readline, longest + 1), ""), 1):
            if len(line) > longest and not cut:
                raise InputError(f"line {number} is longer than the limit of {longest:,} characters")
            if not line.isascii():
                line = _repair_encoding(line.removeprefix("\ufeff"))
            is_blank = is_blank and not line.strip()
            yield line.replace("\0", "")
    if is_blank:
        raise InputError("the file is empty")


def read_text(path: Path) -> str:
    return "".join(read_lines(path, cut=True))


def read_markup(path: Path, content_type: str) -> str:
    """Return the text of an HTML or XML file, in the encoding that it or its server declares, if any."""
    declarations = re.findall(
        r"<(?:\?xml|meta)[^>]*", read_start(path)[:4096].decode("latin-1"), re.IGNORECASE
    )
    if declared := _DECLARED.search(" ".join([content_type, *declarations])):
        return path.read_text(declared[1], errors="replace").replace("\0", "")
    return read_text(path)


def read_start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(2**14)


def _repair_encoding(line: str) -> str:
    """Decode a line as Windows-1252 if it is not valid UTF-8. Files pasted together may mix the two."""
    try:
        line.encode()
    except UnicodeEncodeError:
        import ftfy

        return ftfy.fix_encoding(line.encode(errors="surrogateescape").decode("sloppy-windows-1252"))
    return line
