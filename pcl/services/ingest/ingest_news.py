"""Store news from files, folders, URLs and standard input."""

import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path

from pcl.db import files
from pcl.formats import kinds
from pcl.formats.documents import Origin
from pcl.formats.grouping import Delivery
from pcl.formats.http.addresses import Address, is_address
from pcl.formats.news import read_news
from pcl.formats.packed import unpack_gzip
from pcl.records.articles import NewsRow, RejectedRow
from pcl.records.errors import DatabaseError, DatabaseUnavailableError, InputError, OtherKindError
from pcl.services.ingest import inputs
from pcl.services.ingest.inputs import Input
from pcl.services.ingest.reading import Reading, list_input_files, report_rejected
from pcl.services.ingest.store_articles import Ingested, store_articles
from pcl.services.workspace import Workspace
from pcl.text.dates import DateOrder
from pcl.text.words import digest

__all__ = ["Ingested", "ingest"]

log = logging.getLogger(__name__)

Records = Iterator[NewsRow | RejectedRow]

_SECONDS_TO_SETTLE = 5
_UNITS = {".xml": "entry", ".wxr": "entry", ".json": "entry", ".parquet": "row", ".xlsx": "row"}


def ingest(
    workspace: Workspace,
    given: Iterable[Path | str],
    text_column: str | None = None,
    dates: DateOrder | None = None,
    *,
    watching: bool = False,
) -> Ingested:
    """Store the news in each input: a path, a URL, or "-" for standard input.

    If one input fails, the others are still read. Content that was read before, under any name, is skipped,
    so an old version of an article left in a folder never replaces the new one.

    With `watching`, an empty folder is not an error, and a file that is still being written is left for the
    next run.
    """
    given = list(given)
    run = _Run(workspace, text_column, dates)
    sources: list[Path | Address | str] = []
    for item in dict.fromkeys(given):
        try:
            if is_address(item):
                sources.append(Address(str(item)))
            elif watching:
                sources += _list_settled_files(Path(item))
            elif item == inputs.STANDARD_INPUT:
                sources.append(item)
            else:
                sources += list_input_files([Path(item)], kinds.SUFFIXES)
        except InputError as error:
            log.warning("%s", error)
            run.counts.rejected += 1
    named = set(map(Path, given))
    try:
        for source in dict.fromkeys(sources):
            run.ingest_input(source, in_folder=isinstance(source, Path) and source not in named)
    except DatabaseUnavailableError as error:
        if any(map(inputs.is_pipe, sources)):  # a retry would find the pipe empty, and report success
            raise DatabaseError(f"{error} Pipe the news in again.") from error
        raise
    return run.counts


def _list_settled_files(path: Path) -> list[Path]:
    """Return the files under `path` that have not changed in the last few seconds.

    A missing path is returned too, so that it is stored as rejected and `pcl status` reports it.
    """
    if not path.exists():
        return [path]
    found, now = list_input_files([path], kinds.SUFFIXES, may_be_empty=True), time.time()
    # A file may be moved away meanwhile, and another machine's clock may be ahead.
    fresh = {
        file for file in found if not file.exists() or abs(now - file.stat().st_mtime) < _SECONDS_TO_SETTLE
    }
    for file in fresh:
        log.info("%s has only just changed, so it waits for the next run.", file)
    return [file for file in found if file not in fresh]


class _Run:
    """One call of `ingest`: its options and its running counts."""

    def __init__(self, workspace: Workspace, text_column: str | None, dates: DateOrder | None) -> None:
        self.workspace, self.db = workspace, workspace.db
        self.text_column, self.dates = text_column, dates
        self.options = ascii((text_column, dates))
        self.counts = Ingested()

    def ingest_input(self, source: Path | Address | str, *, in_folder: bool) -> None:
        """Store one input's news, and report its rejected rows."""
        info, kind = inputs.describe_input(source), ""
        info.in_folder = in_folder
        with ExitStack() as stack:
            try:
                path = stack.enter_context(inputs.open_on_disk(self.workspace, source, info, self.options))
                if path:
                    for _ in range(2 if info.address else 1):  # a server may gzip a .gz file again
                        path = stack.enter_context(unpack_gzip(path))
                    kind = kinds.detect_kind(path, self.text_column)
                    content = digest(f"{inputs.hash_file(path)} {kind} {self.options}")
            except (InputError, OSError, UnicodeError) as error:
                reading = Reading(self.workspace, info.name)
                reading.fail(error)
                self._finish_reading(reading, info, None, 0)
                file_id = reading.file_id
            else:
                file_id = self._store_if_new(path, kind, content, info) if path else self._skip_url(info)
        self.counts.rejected += report_rejected(self.workspace, file_id, info.shown, _name_row_unit(kind))

    def _skip_url(self, info: Input) -> int:
        """Count a URL that has not been modified as unchanged. Return the file id of its rejected rows."""
        with self.db.read() as connection:
            last = files.find_last_reading(connection, info.name)
            if last is None:  # another process is reading it just now
                return 0
            self.counts.unchanged += last.paragraphs
            return (files.find_by_content(connection, last.digest) or last).id

    def _store_if_new(self, path: Path, kind: str, content: str, info: Input) -> int:
        """Store the content unless it was read before. Return the file id of its rejected rows."""
        with self.db.read() as connection:
            last = files.find_last_reading(connection, info.name)
            known = files.find_by_content(connection, content)
        if known and last and last.digest == content:
            if info.state:
                with self.db.write() as connection:
                    files.set_address_state(connection, last.id, **info.state)
        elif known and not last:  # a copy: record it, so that it is still skipped if the original changes
            self._finish_reading(Reading(self.workspace, info.name), info, content, known.paragraphs)
        else:
            return self._store_content(path, kind, content, info)
        self.counts.unchanged += known.paragraphs
        return known.id

    def _store_content(self, path: Path, kind: str, content: str, info: Input) -> int:
        reading = Reading(self.workspace, info.name)
        origin = Origin(info.name, self.text_column, self.dates, info.url, info.content_type)
        records = read_news(path, origin, kind)
        if info.in_folder:
            records = _skip_if_not_news(records, reading, info.shown)
        if info.address:
            records = _hide_secrets(records, info.address, kind)
        with closing(Delivery(_warn_of_gaps(reading.good(records), info.shown, kind))) as delivery:
            store_articles(delivery, reading, self.counts)
        if reading.whole and not delivery.paragraphs and not reading.rejected:
            log.warning("%s holds no news.", info.shown)
        self._finish_reading(reading, info, content, delivery.paragraphs)
        return reading.file_id

    def _finish_reading(self, reading: Reading, info: Input, content: str | None, paragraphs: int) -> None:
        with self.db.write() as connection:
            if content and reading.whole:
                files.finish_reading(connection, reading.file_id, content, paragraphs)
            if info.state:
                files.set_address_state(connection, reading.file_id, **info.state)


def _name_row_unit(kind: str) -> str:
    return _UNITS.get(kind, "line")


def _skip_if_not_news(records: Records, reading: Reading, shown: str) -> Records:
    """Skip a file that is not news, such as a site map, which has the same extension as a feed."""
    try:
        yield from records
    except OtherKindError as error:
        reading.whole = False
        log.info("Skipped %s: %s", shown, error)


def _hide_secrets(records: Records, address: Address, kind: str) -> Records:
    """Hide the URL's secrets in downloaded rows, and use the URL as the link of a page that has none."""
    is_one_article = kind in kinds.ARTICLES
    for row in records:
        if isinstance(row, RejectedRow):
            yield row._replace(reason=address.hide(row.reason), content=address.hide(row.content))
            continue
        if is_one_article and not row.url:
            row = row._replace(
                url=address.shown, identity=None if address.name == address.shown else address.name
            )
        yield row._replace(
            paragraphs=tuple(map(address.hide, row.paragraphs)),
            # A page's canonical URL is public, even if its path looks like a token.
            url=row.url and address.hide(row.url, in_path=not is_one_article),
            title=row.title and address.hide(row.title),
            source=row.source and address.hide(row.source),
        )


def _warn_of_gaps(rows: Iterable[NewsRow], shown: str, kind: str) -> Iterator[NewsRow]:
    """Yield the rows unchanged, and then warn about any with an unreadable date or only a summary."""
    undated, summaries, first_error = 0, 0, ""
    for row in rows:
        if row.date_error:
            undated += 1
            first_error = first_error or f"{_name_row_unit(kind).title()} {row.line}: {row.date_error}"
        summaries += row.is_summary
        yield row
    if undated:
        log.warning("%s: %d row(s) are stored without their date. %s.", shown, undated, first_error)
    if summaries:
        log.warning(
            "%s: %d article(s) came only as a summary. Ingest their URLs to check the full text.",
            shown,
            summaries,
        )
