"""Write and remove folders atomically, so that a crash or a full disk never leaves part of one."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from safetensors import SafetensorError

from pcl.records.errors import PclError, first_line

_UNFINISHED = ".unfinished-"


@contextmanager
def stage_folder(folder: Path) -> Iterator[Path]:
    """Yield a temporary folder to fill, and rename it to `folder` if the block succeeds."""
    with report_write_errors(folder):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=_UNFINISHED, dir=folder.parent) as scratch:
            draft = Path(scratch, folder.name)
            draft.mkdir()
            yield draft
            for file in filter(Path.is_file, draft.rglob("*")):
                flush_file(file)
            if not folder.exists():  # another process may have finished the same member
                shutil.move(draft, folder)


@contextmanager
def report_write_errors(target: Path) -> Iterator[None]:
    """Turn a failure to write `target` into an error message for the user."""
    try:
        yield
    except (OSError, SafetensorError) as error:
        raise PclError(
            f"{target} can't be written: {getattr(error, 'strerror', None) or first_line(error)}. "
            "Nothing stored is harmed. If the disk is full, `pcl models prune` frees space."
        ) from error


def flush_file(file: Path) -> None:
    """Give a file its folder's permissions, and flush it to disk so that it survives a power cut."""
    file.chmod(file.parent.stat().st_mode & 0o666)  # safetensors lets only the owner read its files
    with file.open("r+b") as opened:
        os.fsync(opened.fileno())


def remove(path: Path) -> None:
    """Delete a file or folder. A folder is renamed first, so that a half-deleted one never looks complete."""
    if path.is_dir():
        with tempfile.TemporaryDirectory(prefix=_UNFINISHED, dir=path.parent) as scratch:
            path.rename(Path(scratch, "removed"))
    else:
        path.unlink(missing_ok=True)


def remove_unfinished(parent: Path) -> None:
    """Delete what killed processes left half written in `parent`. No process may be writing there."""
    for path in list(parent.glob(f"{_UNFINISHED}*")):
        remove(path)
