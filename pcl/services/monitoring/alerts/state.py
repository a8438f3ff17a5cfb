"""What has been posted. It is a file in the home, so that alerts still work while the database is down."""

import logging
from datetime import UTC, datetime

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from pcl.config.settings import Settings

log = logging.getLogger(__name__)

STATE_FILE = "alerts.json"


class Alert(BaseModel):
    """A concern, from when it appears until its clearing has been posted."""

    since: AwareDatetime
    last_seen: AwareDatetime
    unposted: str | None  # the concern's message, until that has been delivered
    is_cleared: bool = False


class State(BaseModel):
    watching_since: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))
    alerts: dict[str, Alert] = Field(default_factory=dict)  # by the concern's name
    digest_posted_at: AwareDatetime | None = None
    digest_covers_until: AwareDatetime | None = None
    failure: str | None = None  # why the latest post was not delivered


def read_state(settings: Settings) -> State:
    """Return the stored state, or a new one if there is none or it is damaged."""
    path = settings.home / STATE_FILE
    try:
        return State.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        return State()
    except ValidationError:
        log.warning("%s is damaged, so current concerns will be posted again.", path)
        return State()


def write_state(settings: Settings, state: State) -> None:
    draft = settings.home / f"{STATE_FILE}.new"
    draft.write_text(state.model_dump_json(indent=2), encoding="utf-8")
    draft.replace(settings.home / STATE_FILE)
