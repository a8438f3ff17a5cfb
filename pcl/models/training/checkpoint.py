"""Save a training in progress, so that it can resume and end with the same weights."""

import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from pcl.models.artifact.storage import flush_file, report_write_errors
from pcl.records.errors import first_line

log = logging.getLogger(__name__)


@dataclass
class Checkpoint:
    """A checkpoint file, which is due to be replaced every `seconds`."""

    path: Path
    seconds: float
    saved_at: float = field(default_factory=time.monotonic)

    def is_due(self) -> bool:
        return time.monotonic() - self.saved_at >= self.seconds

    def save(self, subject: str, tensors: Mapping[str, Tensor]) -> None:
        """Replace the file atomically. `subject` identifies the training: its options, device and texts."""
        draft = self.path.with_name(f".unfinished-{self.path.name}")
        try:
            with report_write_errors(self.path):
                contiguous = {name: tensor.contiguous() for name, tensor in tensors.items()}
                save_file(contiguous, draft, {"of": subject})
                flush_file(draft)
                draft.replace(self.path)
        finally:
            draft.unlink(missing_ok=True)
        self.saved_at = time.monotonic()

    def load(self, subject: str) -> dict[str, Tensor]:
        """Return the saved tensors, or none if the file is missing, damaged or for another `subject`."""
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


def select_by_prefix(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Return the tensors whose names start with `prefix`, with the prefix removed."""
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
