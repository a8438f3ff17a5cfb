"""Settings: the environment first, then `pcl.toml` in the home folder, then the defaults."""

import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import urlsplit
from zoneinfo import available_timezones

from platformdirs import user_data_path
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveInt,
    field_validator,
)

from pcl.config.environment import read_variable
from pcl.config.schedule import OFF, Schedule, find_next_run
from pcl.config.toml import read_toml, validate_values
from pcl.records.errors import ConfigurationError

INBOX = "inbox"


class Table(BaseModel):
    """A table of `pcl.toml`. Unknown options are refused."""

    # A value may hold a password, and tracebacks reach Prefect's log.
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)


class News(Table):
    schedule: Schedule = "every 15 minutes"
    inputs: tuple[str, ...] = Field(default=(INBOX,), repr=False)
    text_column: str | None = None
    dates: Literal["day-first", "month-first"] | None = None


class Retraining(Table):
    schedule: Schedule = "0 3 * * sun"
    recipe: str = "default"
    min_new_labels: PositiveInt = 200
    learn: bool = True


class Health(Table):
    schedule: Schedule = "0 7 * * *"


class Retention(Table):
    days: int | None = Field(default=None, ge=1, le=36_500, strict=True)
    keep_versions: int | None = Field(default=None, ge=1, strict=True)


class Alerts(Table):
    webhook: str | None = Field(default=None, repr=False)
    digest: Schedule = OFF

    @field_validator("digest")
    @classmethod
    def _validate_digest(cls, schedule: str) -> str:
        find_next_run(schedule, datetime.now(UTC), "UTC")  # Prefect checks only the flows' cron lines
        return schedule

    @field_validator("webhook")
    @classmethod
    def _validate_webhook(cls, given: str | None) -> str | None:
        if not (url := (given or "").strip()):
            return None
        try:
            parts = urlsplit(url)
            is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:  # its message may quote part of the URL
            is_valid = False
        if not is_valid or len(url.split()) > 1:
            raise ValueError("give one URL that begins with https:// or http://")
        return url


TABLES = ("news", "retraining", "health", "retention", "alerts")


class Settings(Table):
    home: Path
    database_url: str | None = Field(None, repr=False)
    require_postgresql: bool = False
    device: str = Field("auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    checkpoint_seconds: NonNegativeFloat = 300
    download_knowledge: bool = True
    entity_model: str = "stanza"
    stanza_models: Path | None = None
    ray_address: str | None = Field(None, repr=False)
    ray_cpus: PositiveInt = 2
    timezone: str = "UTC"
    news: News = News()
    retraining: Retraining = Retraining()
    health: Health = Health()
    retention: Retention = Retention()
    alerts: Alerts = Alerts()

    @classmethod
    def load(cls, home: str | Path | None = None) -> Self:
        """Read the settings of `home`. The default is PCL_HOME, or else the user's data folder."""
        folder = Path(home or os.environ.get("PCL_HOME") or user_data_path("pcl")).expanduser().absolute()
        file = folder / "pcl.toml"
        values = read_toml(file) if file.is_file() else {}
        if "home" in values:
            raise ConfigurationError(f"{file} can't set `home`. Set PCL_HOME instead.")
        for name in cls.model_fields.keys() - {"home", *TABLES}:
            if value := read_variable(f"PCL_{name.upper()}"):
                values[name] = value
        # These two options of tables can hold secrets, so they have variables too.
        if webhook := read_variable("PCL_ALERTS_WEBHOOK", allow_empty_file=True):
            _set_option(values, "alerts", "webhook", webhook)
        if inputs := read_variable("PCL_NEWS_INPUTS"):
            _set_option(values, "news", "inputs", list(filter(None, map(str.strip, inputs.splitlines()))))
        return validate_values(cls, {**values, "home": folder}, f"Settings (PCL_* variables or {file})")

    @field_validator("timezone")
    @classmethod
    def _validate_timezone(cls, zone: str) -> str:
        if zone != "UTC" and zone not in available_timezones():
            raise ValueError("give a name like Europe/London")
        return zone

    @property
    def uses_postgresql(self) -> bool:
        return (self.database_url or "").startswith("postgres")

    @property
    def style_file(self) -> Path:
        return self.home / "style.toml"

    @property
    def models_folder(self) -> Path:
        return self.home / "models"

    @property
    def training_folder(self) -> Path:
        return self.home / "training"

    @property
    def recipes_folder(self) -> Path:
        return self.home / "recipes"


def _set_option(values: dict[str, Any], table: str, option: str, value: object) -> None:
    if isinstance(options := values.setdefault(table, {}), dict):  # validation reports anything else
        options[option] = value
