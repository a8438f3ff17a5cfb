"""Storing news from files, folders, addresses and standard input."""

import gc
import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from pcl.db import files
from pcl.formats import kinds
from pcl.formats.documents import Origin
from pcl.formats.grouping import Delivery
from pcl.formats.http.addresses import Address, is_address
from pcl.formats.news import read_news
from pcl.formats.packed import unpacked
from pcl.records.articles import NewsRow, RejectedRow
from pcl.records.errors import DatabaseError, DatabaseUnavailableError, InputError, OtherKindError
from pcl.services.ingest import inputs
from pcl.services.ingest.inputs import Input
from pcl.services.ingest.reading import Reading, files_to_read, report_rejected
from pcl.services.ingest.store_articles import Ingested, store
from pcl.services.workspace import Workspace
from pcl.text.dates import DateOrder
from pcl.text.words import digest

__all__ = ["Ingested", "ingest"]

log = logging.getLogger(__name__)

Records = Iterator[NewsRow | RejectedRow]

_SECONDS_AT_REST = 5
_UNITS = {".xml": "entry", ".wxr": "entry", ".json": "entry", ".parquet": "row", ".xlsx": "row"}


def ingest(
    workspace: Workspace,
    given: Iterable[Path | str],
    text_column: str | None = None,
    dates: DateOrder | None = None,
    *,
    watching: bool = False,
) -> Ingested:
    """A string may also be an address, or "-" for standard input. An input that fails costs only itself.

    Content that was read before, under any name, is not read again. So a folder that holds an old and a new
    version of an article stays settled on the new one.

    When `watching`, an empty folder is no fault, and a file still being written waits for the next run.
    """
    given = list(given)
    run = _Run(workspace, text_column, dates)
    sources: list[Path | Address | str] = []
    for each in dict.fromkeys(given):
        try:
            if is_address(each):
                sources.append(Address(str(each)))
            elif watching:
                sources += _at_rest(Path(each))
            else:
                sources += (
                    [each] if each == inputs.STANDARD_INPUT else files_to_read([Path(each)], kinds.SUFFIXES)
                )
        except InputError as error:
            log.warning("%s", error)
            run.counts.rejected += 1
    named = set(map(Path, given))
    with _rare_garbage_collection():
        try:
            for source in dict.fromkeys(sources):
                run.take(source, in_folder=isinstance(source, Path) and source not in named)
        except DatabaseUnavailableError as error:
            if any(map(inputs.is_pipe, sources)):  # a retry would find it empty, and report success
                raise DatabaseError(f"{error} Pipe the news in again.") from error
            raise
    return run.counts


def _at_rest(path: Path) -> list[Path]:
    """A missing path is handed on, so that it is stored as rejected and `pcl status` tells of it."""
    if not path.exists():
        return [path]
    found, now = files_to_read([path], kinds.SUFFIXES, may_be_empty=True), time.time()
    # A file may be moved away meanwhile, and another machine's clock may be ahead.
    fresh = {
        file for file in found if not file.exists() or abs(now - file.stat().st_mtime) < _SECONDS_AT_REST
    }
    for file in fresh:
        log.info("%s has only just changed, so it waits for the next run.", file)
    return [file for file in found if file not in fresh]


@contextmanager
def _rare_garbage_collection() -> Iterator[None]:
    """Searching a page's many small tuples for cycles would take a fifth of the time."""
    before = gc.get_threshold()
    gc.set_threshold(200_000, *before[1:])
    try:
        yield
    finally:
        gc.set_threshold(*before)


class _Run:
    def __init__(self, workspace: Workspace, text_column: str | None, dates: DateOrder | None) -> None:
        self.workspace, self.db = workspace, workspace.db
        self.text_column, self.dates = text_column, dates
        self.options = ascii((text_column, dates))
        self.counts = Ingested()

    def take(self, source: Path | Address | str, *, in_folder: bool) -> None:
        about, kind = inputs.describe(source), ""
        about.in_folder = in_folder
        with ExitStack() as stack:
            try:
                if path := stack.enter_context(inputs.on_disk(self.workspace, source, about, self.options)):
                    for _ in range(2 if about.address else 1):  # a server may pack a packed file again
                        path = stack.enter_context(unpacked(path))
                    kind = kinds.kind_of(path, self.text_column)
                    content = digest(f"{inputs.checksum(path)} {kind} {self.options}")
            except (InputError, OSError, UnicodeError) as error:
                reading = Reading(self.workspace, about.name)
                reading.fail(error)
                self._finish(reading, about, None, 0)
                file_id = reading.file_id
            else:
                file_id = self._take_content(path, kind, content, about) if path else self._as_before(about)
        self.counts.rejected += report_rejected(self.workspace, file_id, about.shown, _unit(kind))

    def _as_before(self, about: Input) -> int:
        with self.db.read() as connection:
            last = files.last_read(connection, about.name)
            if last is None:  # another process is reading it just now
                return 0
            self.counts.unchanged += last.paragraphs
            return (files.already_read(connection, last.digest) or last).id

    def _take_content(self, path: Path, kind: str, content: str, about: Input) -> int:
        """Returns the id of the file that has this content's rejected rows."""
        with self.db.read() as connection:
            last, known = files.last_read(connection, about.name), files.already_read(connection, content)
        if known and last and last.digest == content:
            if about.state:
                with self.db.write() as connection:
                    files.set_address_state(connection, last.id, **about.state)
        elif known and not last:  # a copy, which must stay known when the original is edited
            self._finish(Reading(self.workspace, about.name), about, content, known.paragraphs)
        else:
            return self._read(path, kind, content, about)
        self.counts.unchanged += known.paragraphs
        return known.id

    def _read(self, path: Path, kind: str, content: str, about: Input) -> int:
        reading = Reading(self.workspace, about.name)
        records = read_news(
            path, Origin(about.name, self.text_column, self.dates, about.url, about.content_type), kind
        )
        if about.in_folder:
            records = _unless_other_kind(records, reading, about.shown)
        if about.address:
            records = _fetched(records, about.address, kind)
        with closing(Delivery(_with_notes(reading.good(records), about.shown, kind))) as delivery:
            store(delivery, reading, self.counts)
        if reading.whole and not delivery.paragraphs and not reading.rejected:
            log.warning("%s holds no news.", about.shown)
        self._finish(reading, about, content, delivery.paragraphs)
        return reading.file_id

    def _finish(self, reading: Reading, about: Input, content: str | None, paragraphs: int) -> None:
        with self.db.write() as connection:
            if content and reading.whole:
                files.finish_reading(connection, reading.file_id, content, paragraphs)
            if about.state:
                files.set_address_state(connection, reading.file_id, **about.state)


def _unit(kind: str) -> str:
    return _UNITS.get(kind, "line")


def _unless_other_kind(records: Records, reading: Reading, shown: str) -> Records:
    """Folders of news also hold site maps and manifests, with the same endings as feeds and tables."""
    try:
        yield from records
    except OtherKindError as error:
        reading.whole = False
        log.info("Passed over %s: %s", shown, error)


def _fetched(records: Records, address: Address, kind: str) -> Records:
    """With the address as the link of a page that names none, and without its secrets."""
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
            # What a page calls its own link is public, however much it looks like a token.
            url=row.url and address.hide(row.url, in_path=not is_one_article),
            title=row.title and address.hide(row.title),
            source=row.source and address.hide(row.source),
        )


def _with_notes(rows: Iterable[NewsRow], shown: str, kind: str) -> Iterator[NewsRow]:
    undated, summaries, first_fault = 0, 0, ""
    for row in rows:
        if row.date_fault:
            undated, first_fault = (
                undated + 1,
                first_fault or f"{_unit(kind).title()} {row.line}: {row.date_fault}",
            )
        summaries += row.is_summary
        yield row
    if undated:
        log.warning("%s: %d row(s) are stored without their date. %s.", shown, undated, first_fault)
    if summaries:
        log.warning(
            "%s: %d article(s) came only as a summary. Give their addresses to check the full text.",
            shown,
            summaries,
        )
