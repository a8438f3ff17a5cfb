"""Getting each kind of input onto the disk: a file, a pipe or an address."""

import hashlib
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO
from urllib.parse import urlsplit

from pcl.db import files
from pcl.formats.http.addresses import Address
from pcl.services.ingest.reading import stored_name
from pcl.services.workspace import Workspace

STANDARD_INPUT = "-"

# Other endings of an address say little: a feed may end in .php or .html.
_TELLING_SUFFIXES = (".csv", ".tsv", ".md", ".jsonl", ".ndjson")


@dataclass
class Input:
    """`name` is stored, and `shown` goes into messages."""

    name: str
    shown: str
    address: Address | None = None
    in_folder: bool = False  # found there, and not named by the user
    url: str | None = None  # where an address led
    content_type: str = ""
    state: dict[str, Any] = field(default_factory=dict)  # what to remember of the server's answer


def describe(source: Path | Address | str) -> Input:
    if isinstance(source, Address):
        return Input(source.name, source.shown, source)
    if isinstance(source, Path):
        return Input(stored_name(source), str(source))
    return Input("standard input", "standard input")


def is_pipe(source: Path | Address | str) -> bool:
    return source.exists() and not source.is_file() if isinstance(source, Path) else source == STANDARD_INPUT


@contextmanager
def on_disk(
    workspace: Workspace, source: Path | Address | str, about: Input, options: str
) -> Iterator[Path | None]:
    """The content, or None if a server says that it is as before. `about` learns what comes with it."""
    if isinstance(source, Path) and not is_pipe(source):
        yield source
        return
    with TemporaryDirectory(prefix="pcl-") as folder:
        copy = Path(folder, "input")
        if isinstance(source, Address):
            suffix = PurePosixPath(urlsplit(source.secret).path.lower().removesuffix(".gz")).suffix
            copy = copy.with_suffix(suffix if suffix in _TELLING_SUFFIXES else "")
            yield copy if _download(workspace, source, copy, about, options) else None
            return
        if isinstance(source, Path):
            with source.open("rb") as pipe:
                _drain(pipe, copy, about)
        else:
            _drain(sys.stdin.buffer, copy, about)
        yield copy


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _drain(pipe: BinaryIO, copy: Path, about: Input) -> None:
    """What comes through a pipe is named by its content, since the next is no new version of it."""
    with copy.open("wb") as file:
        shutil.copyfileobj(pipe, file)
    about.name = f"standard input {checksum(copy)[:12]}"


def _download(workspace: Workspace, address: Address, target: Path, about: Input, options: str) -> bool:
    from pcl.formats.http.fetching import BusyError, fetch

    with workspace.db.read() as connection:
        before = files.address_state(connection, about.name)
        is_current = before.get("options") == options and files.last_read(connection, about.name)
    conditions = (before["etag"], before["last_modified"]) if is_current else (None, None)
    try:
        if before.get("not_before") and before["not_before"] > datetime.now(UTC):
            raise BusyError(before["not_before"])
        download = fetch(address, target, *conditions)
    except BusyError as error:
        about.state = {"not_before": error.until}
        raise
    if download is None:
        return False
    about.url, about.content_type = download.url, download.content_type
    about.state = {"etag": download.etag, "last_modified": download.last_modified, "options": options}
    return True
