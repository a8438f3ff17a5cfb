"""What a model version says of itself. Reading it needs no PyTorch."""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict

from pcl.config.recipes.schema import Recipe
from pcl.records.errors import ModelError, first_line
from pcl.records.tags import Source

FORMAT = 4
FILE = "manifest.json"
VALIDATION = "validation.json"
SCREEN = "screen"

Fitted = dict[str, Any]  # the fields of a Calibration, which is slow to import


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: int = FORMAT
    version: str
    created_at: datetime
    recipe: Recipe
    members: list[str]  # their folders, best first
    taggers: dict[Source, str]
    calibration: Fitted
    threshold: float
    smaller: list[tuple[Fitted, float]] = []  # those two for the best 1, 2, … members alone
    categories: dict[str, tuple[Fitted, float]] = {}  # and for each category that it learnt
    word_cut: float | None = None
    screen_calibration: Fitted | None = None
    labels: dict[str, int | str]
    validation: dict[str, int | float]
    environment: dict[str, str]
    checksums: dict[str, str]

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            values = json.loads((folder / FILE).read_bytes())
            if values["format"] > FORMAT:
                raise ModelError(
                    f"{folder} is from a newer release of pcl. Upgrade pcl-moderation to use it."
                )
            return cls.model_validate(values)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise _damaged(folder, first_line(error)) from error

    def verify(self, folder: Path) -> None:
        with ThreadPoolExecutor() as threads:
            list(threads.map(partial(self.verified, folder), self.checksums))

    def verified(self, folder: Path, name: str) -> Path:
        if not (path := folder / name).is_file() or _sha256(path) != self.checksums[name]:
            raise _damaged(folder, f"{name} is not as it was saved")
        return path


def checksums(folder: Path) -> dict[str, str]:
    files = filter(Path.is_file, sorted(folder.rglob("*")))
    return {file.relative_to(folder).as_posix(): _sha256(file) for file in files}


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _damaged(folder: Path, cause: str) -> ModelError:
    return ModelError(
        f"The model in {folder} is missing or damaged: {cause}. "
        "Restore the folder, or put another version in its place with `pcl models promote`."
    )
