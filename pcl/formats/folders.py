"""List the files in a folder and its subfolders."""

import os
from collections.abc import Collection
from pathlib import Path

from pcl.records.errors import InputError


def find_files(
    path: Path, suffixes: Collection[str], *, may_be_empty: bool = False
) -> tuple[list[Path], list[Path]]:
    """Return the files to read, and the files with other extensions. Hidden files are in neither list."""
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if not path.is_dir():
        return [path], []
    found: list[Path] = []
    others: list[Path] = []
    # A folder that can't be listed is returned as if it were a file, so that reading it reports the error.
    for folder, subfolders, names in os.walk(path, onerror=lambda error: found.append(Path(error.filename))):
        # Browsers save a page's advertisements and frames in a folder named PAGE_files.
        assets = {f"{Path(name).stem}_files" for name in names if name.lower().endswith((".html", ".htm"))}
        subfolders[:] = [name for name in subfolders if not _is_hidden(name) and name not in assets]
        for file in (Path(folder, name) for name in names if not _is_hidden(name)):
            is_readable = file.is_file() and Path(file.name.lower().removesuffix(".gz")).suffix in suffixes
            (found if is_readable else others).append(file)
    if not found and not may_be_empty:
        raise InputError(f"{path} holds no file that ends in {', '.join(suffixes)}.")
    return sorted(found), sorted(others)


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "~$", "__MACOSX"))
