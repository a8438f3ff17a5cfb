"""Choose the CPU or a GPU, the fastest numeric precision on it, and the number of threads."""

import os
from dataclasses import dataclass
from typing import Self

import torch

from pcl.records.errors import PclError


@dataclass(frozen=True)
class Device:
    name: str
    dtype: torch.dtype
    int8: bool = False  # whether to score in int8, for members that have an int8 graph

    @classmethod
    def choose(cls, wanted: str = "auto") -> Self:
        """Resolve the device setting. "auto" means CUDA if there is a GPU, and otherwise the CPU.

        A CPU uses bf16 and int8 only if it has instructions for them.
        """
        _limit_threads()
        name = ("cuda" if torch.cuda.is_available() else "cpu") if wanted == "auto" else wanted
        if name == "cpu":
            native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
            return cls(name, torch.bfloat16 if native else torch.float32, int8=torch.cpu._is_avx2_supported())
        if (torch.device(name).index or 0) >= torch.cuda.device_count():
            raise PclError(f"PCL_DEVICE asks for {name}, but PyTorch finds no such GPU. Set it to auto.")
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return cls(name, torch.bfloat16 if native else torch.float16)

    def __str__(self) -> str:
        return f"{self.name} in {str(self.dtype).removeprefix('torch.')}"

    @property
    def kind(self) -> str:
        return torch.device(self.name).type

    def exact(self) -> "Device":
        """Return the same device in full precision (fp32)."""
        return Device(self.name, torch.float32)

    def autocast(self) -> torch.autocast:
        mixed = self.dtype != torch.float32
        return torch.autocast(self.kind, dtype=self.dtype if mixed else None, enabled=mixed)


def _limit_threads() -> None:
    """Limit the threads to a container's CPU quota, which PyTorch ignores, unless OMP_NUM_THREADS is set."""
    if not os.environ.get("OMP_NUM_THREADS"):
        from joblib import cpu_count  # slow to import

        if (quota := cpu_count()) < torch.get_num_threads():
            torch.set_num_threads(quota)
