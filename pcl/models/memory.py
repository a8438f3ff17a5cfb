"""Running short of memory on a GPU, and not wasting time on it on a processor."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

from pcl.records.errors import PclError

_TRIM_THRESHOLD, _MMAP_MAX = -1, -4  # as malloc.h numbers them


def halved(batch_size: int) -> int:
    """What to try after memory ran out."""
    if batch_size == 1:
        raise PclError(
            "The GPU has too little free memory for even one text. Free some, or set PCL_DEVICE=cpu."
        )
    return (batch_size + 1) // 2


@contextmanager
def reusing_memory() -> Iterator[None]:
    """glibc hands large blocks back to the kernel, which then has to clear them again for the next step."""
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
