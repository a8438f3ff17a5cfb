"""Settings: the environment first, then `pcl.toml` in the home folder, then the defaults."""

import os
from pathlib import Path
from typing import Literal, Self
from zoneinfo import available_timezones

from platformdirs import user_data_path
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from pcl.config.schedule import OFF, Schedule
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


TABLES = ("news", "retraining", "health", "retention")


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

    @classmethod
    def load(cls, home: str | Path | None = None) -> Self:
        """Read the settings of `home`. The default is PCL_HOME, or else the user's data folder."""
        folder = Path(home or os.environ.get("PCL_HOME") or user_data_path("pcl")).expanduser().absolute()
        file = folder / "pcl.toml"
        values = read_toml(file) if file.is_file() else {}
        if "home" in values:
            raise ConfigurationError(f"{file} can't set `home`. Set PCL_HOME instead.")
        for name in cls.model_fields.keys() - TABLES:
            if value := os.environ.get(f"PCL_{name.upper()}"):
                values[name] = value
        return validate_values(cls, {**values, "home": folder}, f"Settings (PCL_* variables or {file})")

    @field_validator("timezone")
    @classmethod
    def _validate_timezone(cls, zone: str) -> str:
        if zone != "UTC" and zone not in available_timezones():
            raise ValueError("give a name like Europe/London")
        return zone

    @model_validator(mode="after")
    def _require_schedule_for_retention(self) -> Self:
        if self.retention != Retention() and self.health.schedule == OFF:
            raise ValueError('[retention] runs on the schedule of [health], which is "off"')
        return self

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
