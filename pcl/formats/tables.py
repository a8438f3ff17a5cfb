"""Choose the reader for a table. Large libraries are imported only when needed."""

from collections.abc import Iterator
from pathlib import Path

from pcl.formats import kinds
from pcl.formats.packed import unpack_gzip
from pcl.formats.readers import delimited, json
from pcl.formats.rows import Row
from pcl.records.articles import RejectedRow
from pcl.records.errors import InputError

SUFFIXES = kinds.TABLES


def read_table(path: Path, text_column: str | None) -> Iterator[Row | RejectedRow]:
    with unpack_gzip(path) as inner:
        yield from read_rows(inner, kinds.detect_kind(inner, text_column), text_column)


def read_rows(path: Path, kind: str, text_column: str | None) -> Iterator[Row | RejectedRow]:
    match kind:
        case ".csv" | ".tsv" | ".txt":
            return delimited.read(path, text_column)
        case ".jsonl" | ".ndjson":
            return json.read_json_lines(path, text_column)
        case ".json":
            return json.read(path, text_column)
        case ".xlsx":
            from pcl.formats.readers import excel

            return excel.read(path, text_column)
        case ".parquet":
            from pcl.formats.readers import parquet

            return parquet.read(path, text_column)
    raise InputError(f"this is not a table; use {', '.join(SUFFIXES)}")
