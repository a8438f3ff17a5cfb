"""List stored flags, paragraphs and rejected rows."""

from collections.abc import Iterator
from typing import Any

from pcl.db import files, flags, scores
from pcl.records.filters import Filters
from pcl.services.workspace import Workspace

COLUMNS = flags.COLUMNS
REJECTED_COLUMNS = files.REJECTED_COLUMNS


def list_flags(workspace: Workspace, filters: Filters, limit: int | None = None) -> Iterator[dict[str, Any]]:
    with workspace.db.read() as connection:
        yield from flags.list_flags(connection, filters, limit)


def count_flags(workspace: Workspace, filters: Filters) -> int:
    with workspace.db.read() as connection:
        return flags.count_flags(connection, filters)


def count_paragraphs(workspace: Workspace, selection: scores.Selection) -> int:
    with workspace.db.read() as connection:
        return scores.count_paragraphs(connection, selection)


def list_paragraph_batches(
    workspace: Workspace, selection: scores.Selection, size: int
) -> Iterator[dict[int, str]]:
    """Yield batches of texts by paragraph id. No connection is held while the caller works on a batch."""
    after = 0
    while True:
        with workspace.db.read() as connection:
            page = scores.read_page(connection, selection, after, size)
        if not page:
            return
        yield page
        after = max(page)


def list_paragraphs(workspace: Workspace, filters: Filters | None = None) -> Iterator[dict[str, Any]]:
    with workspace.db.read() as connection:
        yield from flags.list_paragraphs(connection, filters or Filters())


def list_rejected(workspace: Workspace) -> Iterator[dict[str, Any]]:
    with workspace.db.read() as connection:
        yield from files.list_rejected(connection)
