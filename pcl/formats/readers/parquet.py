"""Read Parquet in small batches."""

import json
from collections.abc import Iterator
from pathlib import Path

from pyarrow.parquet import ParquetFile

from pcl.formats import limits
from pcl.formats.packed import catch_parser_errors
from pcl.formats.rows import Row, describe_missing_text, match_columns
from pcl.records.errors import InputError


def read(path: Path, text_column: str | None) -> Iterator[Row]:
    with catch_parser_errors("Parquet"), path.open("rb") as file:
        table = ParquetFile(file, buffer_size=2**20, pre_buffer=False)
        groups = map(table.metadata.row_group, range(table.num_row_groups))
        limits.check_unpacked(sum(group.total_byte_size for group in groups), path.stat().st_size)
        names = match_columns(table.schema_arrow.names, text_column)
        if "text" not in names:
            raise InputError(describe_missing_text(table.schema_arrow.names, text_column))
        batches = table.iter_batches(64, columns=list(dict.fromkeys(names.values())), use_threads=False)
        for number, record in enumerate((record for batch in batches for record in batch.to_pylist()), 1):
            cells = {column: record[name] for column, name in names.items()}
            yield Row(number, cells, json.dumps(record, ensure_ascii=False, default=str))
