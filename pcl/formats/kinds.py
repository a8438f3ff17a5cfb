"""Which format a file is in, as the ending that such a file should have."""

import re
import zipfile
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path

import orjson

from pcl.formats import limits
from pcl.formats.decoding import lines, start
from pcl.formats.packed import opening
from pcl.formats.readers import delimited
from pcl.formats.rows import LINES_ABOVE_HEADER, columns
from pcl.records.errors import InputError

TABLES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".xlsx", ".parquet")
ARTICLES = (".txt", ".md", ".docx", ".html")
_ALSO = {
    **dict.fromkeys((".htm", ".xhtml"), ".html"),
    **dict.fromkeys((".rss", ".atom", ".rdf", ".wxr"), ".xml"),
    ".markdown": ".md",
}
SUFFIXES = (*TABLES, *ARTICLES, ".xml", *_ALSO)

_LIMITS = {
    ".txt": (limits.DOCUMENT_BYTES, "a text file, which is one article; use a table for more"),
    ".md": (limits.DOCUMENT_BYTES, "a Markdown file, which is one article; use a table for more"),
    ".html": (limits.DOCUMENT_BYTES, "a page"),
    ".xml": (limits.DOCUMENT_BYTES, "a feed"),
    ".json": (limits.FILE_BYTES, "JSON; JSON Lines may be of any size"),
    ".xlsx": (limits.FILE_BYTES, "a workbook; CSV may be of any size"),
    ".docx": (limits.FILE_BYTES, "a Word file"),
}

_FEED = re.compile(r"<(?:\w+:)?(?:rss|feed|rdf)[\s>]", re.IGNORECASE)
_PAGE = re.compile(r"<(?:!doctype html|html|head|body)[\s>]", re.IGNORECASE)


def kind_of(path: Path, text_column: str | None) -> str:
    """A file that is too large for its kind is refused here, before anything goes through all of it."""
    kind = _kind(path, text_column)
    if (
        kind == ".xml"
        and b"://wordpress.org/export/" in start(path).replace(b"\0", b"").partition(b"<item")[0]
    ):
        return ".wxr"
    if kind in _LIMITS:
        most, what = _LIMITS[kind]
        if path.stat().st_size > most:
            raise InputError(f"it is larger than the limit of {most // limits.MB} MB for {what}")
    elif kind != ".parquet":
        with closing(lines(path)) as source:
            next(source)  # it may be endless
    return kind


def _kind(path: Path, text_column: str | None) -> str:
    """The ending decides, unless there is none or the content plainly says otherwise."""
    suffix = _ALSO.get(path.suffix.lower(), path.suffix.lower())
    magic = start(path)
    if magic.startswith(b"PK\x03\x04"):
        return _archive_kind(path)
    if magic.startswith(b"PAR1\x15"):
        return ".parquet"
    if magic.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(
            "this is an old or password-protected Office file; save it as a plain .docx or .xlsx"
        )
    if suffix and suffix not in SUFFIXES:
        raise InputError("its ending names no format that pcl reads; see the command's --help")
    if magic.startswith((b"%PDF-", b"{\\rtf")):
        raise InputError("pcl reads neither PDF nor RTF; save it as .docx or .txt")
    if suffix not in ("", ".txt", ".json", ".jsonl"):
        return suffix
    top = _top(path)
    if suffix == ".jsonl":
        return ".json" if re.match(r"\[\s*\{", "".join(top[:2]).lstrip()) else suffix
    if suffix == ".txt":  # Excel saves "Unicode Text" so
        is_table = any(
            "\t" in line.strip() and "text" in delimited.named(line, "\t", text_column) for line in top
        )
        return ".tsv" if is_table else ".txt"
    if suffix == ".json" or re.match(r'\{\s*["}]|\[\s*[{"\]]', "".join(top[:2]).lstrip()):
        return ".jsonl" if _is_json_lines(top, text_column) else ".json"
    return _text_kind(top, text_column)


def _top(path: Path) -> list[str]:
    """The first lines that aren't blank, up to one that is too long for a row."""
    top: list[str] = []
    with closing(lines(path, cut=True)) as source:
        for line in islice(source, 1000):
            if line.strip():
                top.append(line[: limits.MB])
            if len(top) == LINES_ABOVE_HEADER or not line.endswith("\n"):
                break
    return top


def _archive_kind(path: Path) -> str:
    with opening("a Word or Excel file"), zipfile.ZipFile(path) as archive:
        folders = {name.partition("/")[0] for name in archive.namelist()}
    if folders.isdisjoint({"word", "xl"}):
        raise InputError("this archive is neither a Word nor an Excel file; unpack it first")
    return ".docx" if "word" in folders else ".xlsx"


def _is_json_lines(top: list[str], text_column: str | None) -> bool:
    """Whether one object follows another, each on its own line."""
    if len(top) < 2 or not all(line.lstrip().startswith("{") for line in top[:2]):
        return False
    with suppress(ValueError):
        return "text" in columns(orjson.loads(top[1]), text_column)
    return top[0].rstrip().endswith("}")


def _text_kind(top: list[str], text_column: str | None) -> str:
    text = "".join(top).lstrip()
    if re.match(r"<[?!a-zA-Z]", text):
        feed, page = _FEED.search(text), _PAGE.search(text)
        return ".xml" if feed and not (page and page.start() < feed.start()) else ".html"
    for number, line in enumerate(top):
        named = delimited.named(line, ",;\t|", text_column)
        # "Body, mind and soul" is a headline, and a lone "Content" further down is a heading.
        if "text" in named and (text_column or len(named) > 1 or not (number or ", " in line)):
            return ".csv"
    return ".md" if re.match(r"# |---\n\w+:", text) else ".txt"
