"""Recover when a GPU runs out of memory, and avoid page faults when training on a CPU."""

import ctypes
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager

from pcl.records.errors import PclError

_TRIM_THRESHOLD, _MMAP_MAX = -1, -4  # as malloc.h numbers them

# The words of PyTorch's allocator and of CUDA itself, and the status of cuBLAS and cuDNN.
_OUT_OF_MEMORY = re.compile("out of memory|_ALLOC(ATION)?_FAILED")
_REMEDY = "Stop other programs that use it (`nvidia-smi` lists them), or set PCL_DEVICE=cpu."


def halve_batch_size(batch_size: int) -> int:
    """Return the batch size to try after the GPU ran out of memory."""
    if batch_size == 1:
        raise PclError(f"The GPU has too little free memory for even one text. {_REMEDY}")
    return (batch_size + 1) // 2


@contextmanager
def report_full_gpu(purpose: str) -> Iterator[None]:
    """Turn running out of GPU memory into a message for the user, where a smaller batch would not help."""
    try:
        yield
    except RuntimeError as error:
        if not _OUT_OF_MEMORY.search(str(error)):
            raise
        raise PclError(f"The GPU has too little free memory {purpose}. {_REMEDY}") from error


@contextmanager
def reuse_freed_memory() -> Iterator[None]:
    """Make glibc keep freed memory for reuse during the block.

    By default it returns large blocks to the kernel, which has to zero them again in every training step.
    Reuse saves about 12% of the CPU time (user plus system) of a roberta-base step on one thread.
    """
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_MMAP_MAX, 0)
    libc.mallopt(_TRIM_THRESHOLD, -1)
    try:
        yield
    finally:
        libc.mallopt(_MMAP_MAX, 2**16)
        libc.mallopt(_TRIM_THRESHOLD, 2**26)
        libc.malloc_trim(0)
