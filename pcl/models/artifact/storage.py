"""Writing a folder so that a crash or a full disk leaves all of it or nothing."""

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
def staged(folder: Path) -> Iterator[Path]:
    """A folder to fill, which takes the name `folder` only once it is whole."""
    with writing(folder):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=_UNFINISHED, dir=folder.parent) as scratch:
            draft = Path(scratch, folder.name)
            draft.mkdir()
            yield draft
            for file in filter(Path.is_file, draft.rglob("*")):
                settle(file)
            if not folder.exists():  # another process may have finished the same member
                shutil.move(draft, folder)


@contextmanager
def writing(target: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, SafetensorError) as error:
        raise PclError(
            f"{target} can't be written: {getattr(error, 'strerror', None) or first_line(error)}. "
            "Nothing stored is harmed. If the disk is full, `pcl models prune` frees space."
        ) from error


def settle(file: Path) -> None:
    """Flush it, so that a power cut can't leave its name without its content."""
    file.chmod(file.parent.stat().st_mode & 0o666)  # safetensors lets only the owner read its files
    with file.open("r+b") as opened:
        os.fsync(opened.fileno())


def remove(path: Path) -> None:
    """A folder first loses its name, so that half of it is never taken for the whole."""
    if path.is_dir():
        with tempfile.TemporaryDirectory(prefix=_UNFINISHED, dir=path.parent) as scratch:
            path.rename(Path(scratch, "removed"))
    else:
        path.unlink(missing_ok=True)


def sweep(parent: Path) -> None:
    """Remove what a killed process left half written. Nobody may be writing there now."""
    for path in list(parent.glob(f"{_UNFINISHED}*")):
        remove(path)
