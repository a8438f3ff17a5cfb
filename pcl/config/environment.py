"""Read environment variables, each of which may instead come from a file, such as a mounted secret."""

import os
from collections.abc import Iterable
from pathlib import Path

from pcl.records.errors import ConfigurationError


def read_variable(name: str, *, allow_empty_file: bool = False) -> str:
    """Return the variable `name`, or the content of the file in `name`_FILE, or "" if neither is set."""
    value, path = os.environ.get(name, ""), os.environ.get(f"{name}_FILE")
    if not path:
        return value
    if value:
        raise ConfigurationError(f"Both {name} and {name}_FILE are set. Unset one of them.")
    # No error shows the path or keeps its cause, since the secret itself may have been given by mistake.
    try:
        value = Path(path).expanduser().read_text(encoding="utf-8-sig").strip()
    except OSError as error:
        raise ConfigurationError(f"The file in {name}_FILE can't be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise ConfigurationError(f"The file in {name}_FILE is not text in UTF-8.") from None
    if "\x00" in value:
        raise ConfigurationError(f"The file in {name}_FILE is not text in UTF-8.")
    if not value and not allow_empty_file:
        raise ConfigurationError(f"The file in {name}_FILE is empty.")
    return value


def export_from_files(names: Iterable[str]) -> None:
    """Replace each `name`_FILE in the environment with `name`, for programs that read only the latter."""
    for name in names:
        if value := read_variable(name):
            os.environ[name] = value
            os.environ.pop(f"{name}_FILE", None)
