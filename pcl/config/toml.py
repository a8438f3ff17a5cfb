"""Read TOML files into typed models, with errors that name the file and the option."""

import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from pcl.records.errors import ConfigurationError

Model = TypeVar("Model", bound=BaseModel)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise ConfigurationError(f"{path} is not TOML in UTF-8: {error}") from error


def validate_values(model: type[Model], values: dict[str, Any], origin: Path | str) -> Model:
    """Build `model` from `values`, or raise an error that names `origin` and each invalid option."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        faults = [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()]
        faults = [fault.removeprefix(": ") for fault in faults]  # an error of the whole model has no location
        raise ConfigurationError(f"{origin}: {'; '.join(faults)}") from error
