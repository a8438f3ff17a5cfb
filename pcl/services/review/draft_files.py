"""Read the drafts in files, folders and standard input, without storing anything."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from pcl.formats import kinds
from pcl.formats.documents import Origin
from pcl.formats.drafts import Part, group_drafts
from pcl.formats.news import read_news
from pcl.formats.packed import unpack_gzip
from pcl.records.articles import NewsRow, RejectedRow
from pcl.records.errors import InputError, OtherKindError
from pcl.services.ingest import inputs
from pcl.services.ingest.reading import list_input_files
from pcl.services.workspace import Workspace

log = logging.getLogger(__name__)


class FileDraft(NamedTuple):
    file: str
    first_number: int  # a file's paragraphs are numbered from 1, through all of its articles
    url: str | None
    parts: list[Part]


class DraftFiles:
    """Reads drafts. What can't be read is logged and counted in `failures`, and the rest is still read."""

    def __init__(self, workspace: Workspace, text_column: str | None = None) -> None:
        self.workspace, self.text_column = workspace, text_column
        self.failures = 0

    def read(self, names: Iterable[str]) -> Iterator[FileDraft]:
        for name in dict.fromkeys(names):
            try:
                is_piped = name == inputs.STANDARD_INPUT
                sources = [name] if is_piped else list_input_files([Path(name)], kinds.SUFFIXES)
            except InputError as error:
                self._fail(str(error))
                continue
            for source in sources:
                yield from self._read_file(source, in_folder=not is_piped and source != Path(name))

    def _read_file(self, source: Path | str, *, in_folder: bool) -> Iterator[FileDraft]:
        info = inputs.describe_input(source)
        number, failures_before = 1, self.failures
        try:
            with inputs.open_on_disk(self.workspace, source, info, "") as packed:
                assert packed  # only a URL can be "not modified"
                with unpack_gzip(packed) as path:
                    rows = read_news(path, Origin(info.name, self.text_column))
                    for first, parts in group_drafts(self._skip_rejected(rows, info.shown)):
                        yield FileDraft(info.shown, number, first.url, parts)
                        number += len(parts)
        except (InputError, OSError, UnicodeError) as error:
            if in_folder and isinstance(error, OtherKindError):
                log.info("Skipped %s: %s", info.shown, error)
            else:
                self._fail(f"{info.shown} can't be read: {getattr(error, 'strerror', None) or error}")
            return
        if number == 1 and self.failures == failures_before:
            self._fail(f"{info.shown} holds no text to check.")

    def _skip_rejected(self, rows: Iterable[NewsRow | RejectedRow], shown: str) -> Iterator[NewsRow]:
        for row in rows:
            if isinstance(row, RejectedRow):
                self._fail(f"{shown}{f', line {row.line},' if row.line else ''} can't be read: {row.reason}")
            else:
                yield row

    def _fail(self, message: str) -> None:
        log.error("%s", message)
        self.failures += 1
