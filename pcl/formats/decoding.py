"""Decode a file as text."""

import re
from collections.abc import Generator
from functools import partial
from itertools import islice
from pathlib import Path

import chardet

from pcl.formats import limits
from pcl.records.errors import InputError

# With a second code page for Latin letters among these, chardet would misread the odd £ or € in English.
_ENCODINGS = """utf-8 utf-8-sig utf-16 utf-16-le utf-16-be cp1252 cp1251 cp1253 cp1255 cp1256 cp874 koi8-r
    gb18030 big5 shift_jis euc-jp euc-kr""".split()
_BLOCK = 2**16
_SAMPLE_BYTES = 1000  # few, so that a stray byte further on doesn't change how the whole file is read
# UTF-8 and Latin-1 are often declared wrongly, so they are left to chardet.
_DECLARED = re.compile(
    r"""(?:charset|encoding)\s*=\s*["']?
        (windows-125[013-8]|iso-8859-(?:1[0345]|[2-9])|koi8-[ru]|gb(?:k|2312|18030)|big5|shift_jis|euc-[jk][pr])
    """,
    re.VERBOSE | re.IGNORECASE,
)


def read_lines(
    path: Path, *, cut: bool = False, errors: str = "surrogateescape", peek: bool = False
) -> Generator[str, None, None]:
    """Yield the file's lines, with Unix line ends and without NUL characters, which PostgreSQL refuses.

    A line over the length limit raises InputError. With `cut`, it is yielded in pieces instead.
    Bytes that don't fit the encoding are escaped, so that `check_decoded` can reject just their row.
    `peek` is for a caller that reads only the first lines: the rest is not searched for its encoding.
    """
    longest = limits.LINE_CHARACTERS
    sample = _read_sample(path, _BLOCK if peek else limits.FILE_BYTES)
    encoding = chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise InputError("this is not a text file")
    is_blank = True
    with path.open(encoding=encoding, errors=errors) as file:
        for number, line in enumerate(iter(partial(file.readline, longest + 1), ""), 1):
            if len(line) > longest and not cut:
                raise InputError(f"line {number} is longer than the limit of {longest:,} characters")
            if line[0] == "\ufeff":  # joined files have a byte order mark each
                line = line[1:]
            is_blank = is_blank and not line.strip()
            yield line.replace("\0", "") if "\0" in line else line
    if is_blank:
        raise InputError("the file is empty")


def read_text(path: Path, errors: str = "surrogateescape") -> str:
    return "".join(read_lines(path, cut=True, errors=errors))


def check_decoded(text: str) -> str:
    """Return the text. Raise InputError if it holds a byte that was not decoded, or half of a character."""
    try:
        text.encode()
    except UnicodeEncodeError as error:
        before = text[max(0, error.start - 30) : error.start]
        raise InputError(
            f"what follows {before!r} is not text in the file's encoding; save the whole file as UTF-8"
        ) from None
    return text


def read_markup(path: Path, content_type: str) -> str:
    """Return the text of an HTML or XML file, in the encoding that it or its server declares, if any."""
    declarations = re.findall(
        r"<(?:\?xml|meta)[^>]*", read_start(path)[:4096].decode("latin-1"), re.IGNORECASE
    )
    if declared := _DECLARED.search(" ".join([content_type, *declarations])):
        return path.read_text(declared[1], errors="replace").replace("\0", "")
    return read_text(path, errors="replace")  # as a browser does


def read_start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(2**14)


def _read_sample(path: Path, max_bytes: int) -> bytes:
    """Return the bytes around the first that is not ASCII, since ASCII is the same in most encodings."""
    with path.open("rb") as file:
        for block in islice(iter(partial(file.read, _BLOCK), b""), max_bytes // _BLOCK):
            if not block.isascii():
                first = file.tell() - len(block.lstrip(bytes(range(128))))
                file.seek(max(0, first - first % 2 - 100))  # UTF-16 starts at an even offset
                return file.read(_SAMPLE_BYTES)
    return read_start(path)
