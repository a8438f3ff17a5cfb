"""Saving a training midway. Taken up again, it ends with the same weights as if it had never stopped."""

import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from pcl.models.artifact.storage import settle, writing
from pcl.records.errors import first_line

log = logging.getLogger(__name__)


@dataclass
class Checkpoint:
    """One file, replaced every so many seconds."""

    path: Path
    seconds: float
    saved_at: float = field(default_factory=time.monotonic)

    def is_due(self) -> bool:
        return time.monotonic() - self.saved_at >= self.seconds

    def save(self, subject: str, tensors: Mapping[str, Tensor]) -> None:
        draft = self.path.with_name(f".unfinished-{self.path.name}")
        try:
            with writing(self.path):
                save_file({name: each.contiguous() for name, each in tensors.items()}, draft, {"of": subject})
                settle(draft)
                draft.replace(self.path)
        finally:
            draft.unlink(missing_ok=True)
        self.saved_at = time.monotonic()

    def load(self, subject: str) -> dict[str, Tensor]:
        """Nothing, unless it was saved for the same subject."""
        if not self.path.exists():
            return {}
        try:
            with safe_open(self.path, "pt") as file:
                if file.metadata() != {"of": subject}:
                    return {}
                return {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118 - no dict
        except SafetensorError as error:
            log.warning("The checkpoint is damaged (%s), so this member starts again.", first_line(error))
            return {}


def under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): each for name, each in tensors.items() if name.startswith(prefix)}
