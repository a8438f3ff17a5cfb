"""The workspace: the settings and the open database. Every service takes one as its first argument."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from pcl.config.settings import Settings
from pcl.db import Database
from pcl.records.errors import ConfigurationError


@dataclass(frozen=True)
class Workspace:
    settings: Settings
    db: Database


@contextmanager
def open_workspace(home: str | Path | None = None) -> Iterator[Workspace]:
    """Load the settings and open the database, creating the home folder and the schema if needed."""
    settings = Settings.load(home)
    if settings.require_postgresql and not settings.uses_postgresql:
        raise ConfigurationError(
            "This machine is meant to share a PostgreSQL database, but PCL_DATABASE_URL is not set to one. "
            f"Set it where the worker starts, or as `database_url` in {settings.home / 'pcl.toml'}."
        )
    settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)  # it may hold unpublished drafts
    with closing(Database(settings.database_url or settings.home / "pcl.db", settings.models_folder)) as db:
        yield Workspace(settings, db)
