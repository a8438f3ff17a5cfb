"""Packed files: gzip, and the zip archives of XML that Word and Excel write."""

import gzip
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from pcl.formats import limits, xml
from pcl.formats.decoding import start
from pcl.records.errors import InputError, first_line

_BLOCK = 2**20


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """The file itself, or a temporary one with its content and the name it had before gzip."""
    if not start(path).startswith(b"\x1f\x8b"):
        yield path
        return
    packed_size = path.stat().st_size
    with TemporaryDirectory(prefix="pcl-") as folder:
        inner = Path(folder, path.stem if path.suffix.lower() == ".gz" else path.name)
        with gzip.open(path) as source, inner.open("wb") as target:
            while True:
                with opening("gzip"):
                    block = source.read(_BLOCK)
                if not block:
                    break
                limits.check_unpacked(target.tell() + len(block), packed_size)
                target.write(block)
        yield inner


def check_archive(path: Path, most_xml: int | None = None) -> None:
    """The sizes in its directory can be trusted, because zipfile reads no further than they say."""
    with zipfile.ZipFile(path) as archive:
        limits.check_unpacked(sum(part.file_size for part in archive.infolist()), path.stat().st_size)
        parts = [part for part in archive.infolist() if part.filename.endswith((".xml", ".rels"))]
        if most_xml and sum(part.file_size for part in parts) > most_xml:
            raise InputError(f"its text unpacks to more than the limit of {most_xml // limits.MB} MB")
        for part in parts:
            with archive.open(part) as file:
                xml.check(iter(partial(file.read, _BLOCK), b""))


@contextmanager
def opening(kind: str) -> Iterator[None]:
    """A library may raise anything on a damaged file, and that must cost only this file."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"it can't be read as {kind}, and may be damaged: {first_line(error)}") from error
