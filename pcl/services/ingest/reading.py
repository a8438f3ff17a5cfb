"""What ingesting news and importing labels share: finding files, and keeping bad rows aside."""

import logging
import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from pcl.db import files
from pcl.formats.folders import find_files
from pcl.formats.rows import rejected
from pcl.records.articles import RejectedRow
from pcl.records.errors import InputError
from pcl.services.workspace import Workspace

log = logging.getLogger(__name__)

Record = TypeVar("Record")

_SHOWN = 5
_REJECTED_A_TRANSACTION = 500


def files_to_read(
    paths: Iterable[Path], suffixes: Collection[str], *, may_be_empty: bool = False
) -> list[Path]:
    listed = [find_files(path, suffixes, may_be_empty=may_be_empty) for path in paths]
    others = [file for _, passed_over in listed for file in passed_over]
    if others:
        names = ", ".join(file.name for file in others[:_SHOWN]) + (", …" if len(others) > _SHOWN else "")
        log.info("Passed over %d file(s) of other kinds: %s", len(others), names)
    return list(dict.fromkeys(file for found, _ in listed for file in found))


def stored_name(path: Path) -> str:
    return os.fsencode(path.resolve()).decode(errors="backslashreplace")


class Reading:
    """One pass over a file or a named input. `whole` turns false if it can't be read to its end."""

    def __init__(self, workspace: Workspace, source: Path | str) -> None:
        self.db = workspace.db
        self.whole = True
        self.rejected = 0
        with self.db.write() as connection:
            self.file_id = files.begin_reading(
                connection, stored_name(source) if isinstance(source, Path) else source
            )

    def good(self, records: Iterable[Record | RejectedRow]) -> Iterator[Record]:
        bad: list[RejectedRow] = []
        try:
            for record in records:
                if not isinstance(record, RejectedRow):
                    yield record
                    continue
                bad.append(record)
                if len(bad) == _REJECTED_A_TRANSACTION:
                    self._keep_aside(bad)
                    bad = []
        except (InputError, OSError, UnicodeError) as error:
            self._keep_aside(bad)
            self.fail(error)
        else:
            self._keep_aside(bad)

    def fail(self, error: Exception) -> None:
        self.whole = False
        self._keep_aside([rejected(None, getattr(error, "strerror", None) or error)])

    def _keep_aside(self, rows: list[RejectedRow]) -> None:
        self.rejected += len(rows)
        if rows:
            with self.db.write() as connection:
                files.reject(connection, self.file_id, rows)


def report_rejected(workspace: Workspace, file_id: int, path: Path | str, unit: str = "line") -> int:
    """Tell the user of a file's first rejected rows, and count them all."""
    with workspace.db.read() as connection:
        count = files.count_rejected(connection, file_id)
        for row in files.rejected(connection, file_id, _SHOWN):
            log.warning(
                "Rejected %s%s: %s", path, f", {unit} {row['line']}" if row["line"] else "", row["reason"]
            )
    if count > _SHOWN:
        log.warning("… and %d more in %s. `pcl export rejected` lists them.", count - _SHOWN, path)
    return count
