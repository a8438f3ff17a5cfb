"""Ingest the folders and feeds listed in `pcl.toml`, for scheduled runs."""

from pathlib import Path

from pcl.config.settings import INBOX, Settings
from pcl.formats.http.addresses import is_address
from pcl.services.ingest.ingest_news import Ingested, ingest
from pcl.services.workspace import Workspace


def list_watched_inputs(settings: Settings) -> list[Path | str]:
    """Return the configured inputs, with relative paths resolved against the home folder.

    The default inbox folder is created if it is missing. Other folders are not.
    """
    if INBOX in settings.news.inputs:
        (settings.home / INBOX).mkdir(exist_ok=True)
    return [
        each if is_address(each) else settings.home / Path(each).expanduser() for each in settings.news.inputs
    ]


def ingest_watched(workspace: Workspace) -> Ingested:
    news = workspace.settings.news
    return ingest(
        workspace, list_watched_inputs(workspace.settings), news.text_column, news.dates, watching=True
    )
