"""Write an output file atomically, so that a full disk or a crash never leaves part of one."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex
from typing import IO

from pcl.records.errors import PclError, first_line

_STREAM_FOLDERS = (Path("/dev"), Path("/dev/fd"))


@contextmanager
def open_output(path: Path) -> Iterator[IO[bytes]]:
    """Yield a binary file that replaces `path` only if the block succeeds.

    A device or a pipe, such as /dev/stdout, can't be replaced, and so is written directly.
    """
    is_stream = path.parent in _STREAM_FOLDERS or (path.exists() and not path.is_file())
    try:
        with path.open("wb") if is_stream else _stage_file(path.resolve()) as file:
            yield file
    except OSError as error:
        outcome = " The old file is unchanged." if not is_stream and path.exists() else ""
        raise PclError(f"{path} can't be written: {error.strerror or first_line(error)}.{outcome}") from error


@contextmanager
def _stage_file(path: Path) -> Iterator[IO[bytes]]:
    draft = path.with_name(f".unfinished-{token_hex(6)}")
    try:
        with draft.open("xb") as file:
            if path.exists():
                path.open("ab").close()  # fails on a read-only file, which a rename would replace
                _copy_permissions(path, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _copy_permissions(source: Path, target: Path) -> None:
    """Copy the mode, group and owner, as far as the file system and the user's rights allow."""
    old = source.stat()
    with suppress(OSError):
        shutil.copymode(source, target)
        if hasattr(os, "chown"):  # Windows has none
            os.chown(target, -1, old.st_gid)
            os.chown(target, old.st_uid, -1)
