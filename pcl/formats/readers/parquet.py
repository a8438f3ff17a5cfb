"""Parquet, a few rows at a time."""

import json
from collections.abc import Iterator
from pathlib import Path

from pyarrow.parquet import ParquetFile

from pcl.formats import limits
from pcl.formats.packed import opening
from pcl.formats.rows import Row, columns, no_text_column
from pcl.records.errors import InputError


def read(path: Path, text_column: str | None) -> Iterator[Row]:
    with opening("Parquet"), path.open("rb") as file:
        table = ParquetFile(file, buffer_size=2**20, pre_buffer=False)
        groups = map(table.metadata.row_group, range(table.num_row_groups))
        limits.check_unpacked(sum(group.total_byte_size for group in groups), path.stat().st_size)
        names = columns(table.schema_arrow.names, text_column)
        if "text" not in names:
            raise InputError(no_text_column(table.schema_arrow.names, text_column))
        batches = table.iter_batches(64, columns=list(dict.fromkeys(names.values())), use_threads=False)
        for number, record in enumerate((record for batch in batches for record in batch.to_pylist()), 1):
            cells = {column: record[name] for column, name in names.items()}
            yield Row(number, cells, json.dumps(record, ensure_ascii=False, default=str))
