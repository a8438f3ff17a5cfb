"""Settings: the environment first, then `pcl.toml` in the home folder, then the defaults."""

import os
from pathlib import Path
from typing import Self

from platformdirs import user_data_path
from pydantic import BaseModel, ConfigDict, Field

from pcl.errors import ConfigurationError
from pcl.toml import read_toml, validated


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    home: Path
    database_url: str | None = Field(None, repr=False)
    device: str = Field("auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    download_knowledge: bool = True
    entity_model: str = "stanza"
    stanza_models: Path | None = None

    @classmethod
    def load(cls, home: str | Path | None = None) -> Self:
        folder = Path(home or os.environ.get("PCL_HOME") or user_data_path("pcl")).expanduser().absolute()
        file = folder / "pcl.toml"
        values = read_toml(file) if file.is_file() else {}
        if "home" in values:
            raise ConfigurationError(f"{file} can't set `home`. Set PCL_HOME instead.")
        for name in cls.model_fields:
            if value := os.environ.get(f"PCL_{name.upper()}"):
                values[name] = value
        return validated(cls, {**values, "home": folder}, f"Settings (PCL_* variables or {file})")

    @property
    def models_folder(self) -> Path:
        return self.home / "models"

    @property
    def training_folder(self) -> Path:
        return self.home / "training"

    @property
    def recipes_folder(self) -> Path:
        return self.home / "recipes"
