"""Keep a running desk's communities in step with style.toml, without making a page wait long."""

import logging
import threading

from pcl.db.communities import StoredList
from pcl.records.errors import DatabaseError
from pcl.services.communities import update_batch, update_list
from pcl.services.workspace import Workspace

log = logging.getLogger(__name__)

_SECONDS_TO_WAIT = 3  # enough for a small database, so that the first page after a change is already right


class CommunityUpdater:
    """Applies a changed list of communities to the stored paragraphs, in a background thread."""

    def __init__(self, workspace: Workspace) -> None:
        self._db, self._style_file = workspace.db, workspace.settings.style_file
        self._running = threading.Lock()

    def refresh(self) -> StoredList:
        """Return the list in use. Only the request that starts an update waits for it, and only briefly."""
        stored = update_list(self._db, self._style_file)
        if not stored.stale_up_to or not self._running.acquire(blocking=False):
            return stored
        thread = threading.Thread(target=self._update_paragraphs, name="communities", daemon=True)
        thread.start()
        thread.join(_SECONDS_TO_WAIT)
        return update_list(self._db, self._style_file)

    def _update_paragraphs(self) -> None:
        try:
            while update_batch(self._db):
                pass
        except DatabaseError as error:  # the next request starts again
            log.error("%s", error)
        finally:
            self._running.release()
