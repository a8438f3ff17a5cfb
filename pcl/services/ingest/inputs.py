"""Make each kind of input (a file, a pipe or a URL) available as a file on disk."""

import hashlib
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, BinaryIO
from urllib.parse import urlsplit

from pcl.db import files
from pcl.formats.http.addresses import Address
from pcl.services.ingest.reading import make_stored_name
from pcl.services.workspace import Workspace

if TYPE_CHECKING:
    from pcl.formats.http.fetching import Download

STANDARD_INPUT = "-"

# Other extensions in a URL say little about the format: a feed may end in .php or .html.
_TRUSTED_SUFFIXES = (".csv", ".tsv", ".md", ".jsonl", ".ndjson")


@dataclass
class Input:
    """What is known about one input. `name` is stored in the database, and `shown` is used in messages."""

    name: str
    shown: str
    address: Address | None = None
    in_folder: bool = False  # found in a folder rather than named by the user
    before: dict[str, Any] = field(default_factory=dict)  # what was stored about the URL at its last request
    state: dict[str, Any] = field(default_factory=dict)  # what to store about it for the next request
    may_skip: bool = False  # whether to ask the server to send it only if it has been modified
    previous_page: "Download | None" = None
    download: "Download | None" = None
    next_page: str | None = None


def describe_input(source: Path | Address | str) -> Input:
    if isinstance(source, Address):
        return Input(source.name, source.shown, source)
    if isinstance(source, Path):
        return Input(make_stored_name(source), str(source))
    return Input("standard input", "standard input")


def is_pipe(source: Path | Address | str) -> bool:
    return source.exists() and not source.is_file() if isinstance(source, Path) else source == STANDARD_INPUT


@contextmanager
def open_on_disk(
    workspace: Workspace, source: Path | Address | str, info: Input, options: str
) -> Iterator[Path | None]:
    """Yield a path to the content, or None if the server answers that it has not been modified.

    Details that only reading reveals, such as the content type, are written to `info`.
    """
    if isinstance(source, Path) and not is_pipe(source):
        yield source
        return
    with TemporaryDirectory(prefix="pcl-") as folder:
        copy = Path(folder, "input")
        if isinstance(source, Address):
            suffix = PurePosixPath(urlsplit(source.secret).path.lower().removesuffix(".gz")).suffix
            copy = copy.with_suffix(suffix if suffix in _TRUSTED_SUFFIXES else "")
            yield copy if _download_url(workspace, source, copy, info, options) else None
            return
        if isinstance(source, Path):
            with source.open("rb") as pipe:
                _copy_pipe(pipe, copy, info)
        else:
            _copy_pipe(sys.stdin.buffer, copy, info)
        yield copy


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _copy_pipe(pipe: BinaryIO, copy: Path, info: Input) -> None:
    """Copy a pipe to a file, and name it by its hash: the next piped input is not a new version of it."""
    with copy.open("wb") as file:
        shutil.copyfileobj(pipe, file)
    info.name = f"standard input {hash_file(copy)[:12]}"


def _download_url(workspace: Workspace, address: Address, target: Path, info: Input, options: str) -> bool:
    """Download the URL to `target`. Return False if it has not been modified since it was last read."""
    from pcl.formats.http.fetching import BusyError, fetch_url

    before = info.before
    with workspace.db.read() as connection:
        is_current = before.get("options") == options and files.find_last_reading(connection, info.name)
    etag, modified = (
        (before["etag"], before["last_modified"]) if is_current and info.may_skip else (None, None)
    )
    try:
        if before.get("not_before") and before["not_before"] > datetime.now(UTC):
            raise BusyError(before["not_before"])
        download = fetch_url(address, target, etag, modified, info.previous_page)
    except BusyError as error:
        info.state = {"not_before": error.until}
        raise
    if download is None:
        return False
    info.download = download
    info.state = {"etag": download.etag, "last_modified": download.last_modified, "options": options}
    return True
