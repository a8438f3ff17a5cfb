"""Which reader a table gets, and the files in a folder."""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from pcl.articles import RejectedRow
from pcl.errors import InputError
from pcl.formats import delimited, jsonl
from pcl.formats.rows import Row

_READERS = {".csv": delimited.read, ".tsv": delimited.read, ".jsonl": jsonl.read, ".ndjson": jsonl.read}
SUFFIXES = tuple(_READERS)


def read_table(path: Path, text_column: str | None) -> Iterator[Row | RejectedRow]:
    if path.suffix.lower() not in _READERS:
        raise InputError("its ending names no format that pcl reads; see the command's --help")
    return _READERS[path.suffix.lower()](path, text_column)


def find_files(paths: Iterable[Path], suffixes: Collection[str]) -> tuple[list[Path], list[Path]]:
    """The files to read, and those in folders that are of another kind. Hidden files count as neither."""
    found, others = [], []
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist.")
        if not path.is_dir():
            found.append(path)
            continue
        inside = [
            file
            for file in sorted(path.rglob("*"))
            if file.is_file()
            and not any(part.startswith((".", "~$")) for part in file.relative_to(path).parts)
        ]
        readable = [file for file in inside if file.suffix.lower() in suffixes]
        if not readable:
            raise InputError(f"{path} holds no file that ends in {', '.join(suffixes)}.")
        found += readable
        others += [file for file in inside if file.suffix.lower() not in suffixes]
    return list(dict.fromkeys(found)), others
