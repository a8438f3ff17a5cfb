"""Sharing out paragraphs among any number of scoring workers.

A worker claims blocks of consecutive ids by taking their locks, which end with its process.
"""

from collections.abc import Iterator

from pcl.db import scores
from pcl.db.locks import locks
from pcl.services.workspace import Workspace

BLOCK = 256
_BLOCKS_A_CLAIM = 64
_LOCKS = 1024  # names come round again, since on SQLite each is a file


def claimed_pages(workspace: Workspace, selection: scores.Selection, size: int) -> Iterator[dict[int, str]]:
    """Texts by paragraph id. A page stays claimed until the next is asked for.

    What waits for a score is left to the worker that holds it. Any other selection waits its turn, since
    that worker may not be doing the same.
    """
    after = -1
    while blocks := _next_blocks(workspace, selection, after, size):
        after = (blocks[-1] + 1) * BLOCK - 1
        with locks(workspace.db) as take:
            names = {block: f"scoring-{block % _LOCKS}" for block in blocks}
            # In one order, so that two who wait can't each hold what the other wants.
            taken = {name for name in sorted(set(names.values())) if take(name, wait=selection != "pending")}
            ours = [range(block * BLOCK, (block + 1) * BLOCK) for block in blocks if names[block] in taken]
            with workspace.db.read() as connection:  # only now is it settled what they still hold
                page = scores.within(connection, selection, ours) if ours else {}
            if page:
                yield page


def _next_blocks(workspace: Workspace, selection: scores.Selection, after: int, size: int) -> list[int]:
    """Those that hold about the next `size` paragraphs."""
    with workspace.db.read() as connection:
        ids = scores.next_ids(connection, selection, after, size)
    return sorted({each // BLOCK for each in ids})[:_BLOCKS_A_CLAIM]
