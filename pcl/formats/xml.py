"""Check that XML is safe before a library parses it."""

from collections.abc import Iterable
from contextlib import suppress
from xml.parsers import expat

from pcl.formats import limits
from pcl.records.errors import InputError


def check(pieces: Iterable[bytes] | Iterable[str]) -> None:
    """Refuse entity declarations and deep nesting. Whether the XML is well-formed is left to its reader."""
    depth = 0

    def enter(*_: object) -> None:
        nonlocal depth
        depth += 1
        limits.check_depth(depth)

    def leave(*_: object) -> None:
        nonlocal depth
        depth -= 1

    def refuse(*_: object) -> None:
        raise InputError("it declares XML entities, which pcl does not expand")

    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler, parser.EntityDeclHandler = enter, leave, refuse
    with suppress(expat.ExpatError):
        for piece in pieces:
            parser.Parse(piece)
