"""A pretend CUDA GPU, which lets a machine without one test where tensors are placed.

Everything is computed on the CPU. A tensor is "on the GPU" if its storage carries a mark. As with CUDA, it is
an error to mix devices in one operation or to hand a GPU tensor to NumPy, autocast applies to one kind of
device, and memory can run out. CUDA's kernels, their rounding and their scratch memory are not imitated.
"""

import math
import weakref
from contextlib import ExitStack, contextmanager, nullcontext
from unittest.mock import patch

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

aten = torch.ops.aten

# No real GPU has this index, so a cache that is keyed by device never confuses the two.
_DEVICE = torch.device("cuda", 99)
_PROPERTIES = {Tensor.device.__get__: _DEVICE, Tensor.is_cuda.__get__: True, Tensor.is_cpu.__get__: False}
_INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}


class PretendGpu:
    """The GPU's memory. An allocation fails if it would exceed `capacity`, or if its number is `failing`."""

    def __init__(self):
        self.capacity, self.used, self.peak = math.inf, 0, 0  # in bytes
        self.allocations, self.failing = 0, None

    def allocate(self, tensor):
        storage = tensor.untyped_storage()
        self.allocations += 1
        if self.allocations == self.failing or self.used + storage.nbytes() > self.capacity:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        self.used += storage.nbytes()
        self.peak = max(self.peak, self.used)
        storage.on_gpu = True
        weakref.finalize(storage, self._free, storage.nbytes())

    def _free(self, size):
        self.used -= size


@contextmanager
def pretend_gpu(*, bf16=True):
    """Give PyTorch one GPU during the block. Without `bf16`, it is an older one that has only fp16."""
    group_by_device = torch._C._group_tensors_by_device_and_dtype

    def group_by_pretend_device(*args):
        groups = group_by_device(*args)
        return {(group[0][0][0].device, dtype): group for (_, dtype), group in groups.items()}

    replacements = {
        "torch.cuda.is_available": lambda: True,
        "torch.cuda.device_count": lambda: 1,
        "torch.cuda.is_bf16_supported": lambda *_, **__: bf16,
        "torch.cuda.device": nullcontext,
        "torch.cuda.manual_seed_all": lambda _: None,
        "torch.backends.cudnn.is_acceptable": lambda _: False,
        "torch._C._group_tensors_by_device_and_dtype": group_by_pretend_device,
    }
    gpu = PretendGpu()
    with ExitStack() as stack:
        for name, replacement in replacements.items():
            stack.enter_context(patch(name, replacement))
        stack.enter_context(_Functions(stack.enter_context(_Operators(gpu))))
        yield gpu


def _is_on_gpu(tensor):
    return hasattr(tensor.untyped_storage(), "on_gpu")


def _list_tensors(value):
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in _list_tensors(item)]
    return [value] if isinstance(value, Tensor) else []


class _Functions(TorchFunctionMode):
    """Sees the calls of PyTorch's Python API, and decides on which device each result belongs."""

    def __init__(self, operators):
        super().__init__()
        self.operators = operators

    def __torch_function__(self, func, _types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        on_gpu = any(map(_is_on_gpu, _list_tensors([args, *kwargs.values()])))
        if on_gpu and func in _PROPERTIES:
            return _PROPERTIES[func]
        if on_gpu and func in (Tensor.numpy, Tensor.__array__):
            raise TypeError("can't convert cuda device type tensor to numpy. Use Tensor.cpu() first.")
        if func in (Tensor.to, Tensor.cpu, Tensor.cuda):
            return self._move(func, *args, **kwargs)
        if kwargs.get("device") is not None:
            on_gpu = torch.device(kwargs["device"]).type == "cuda"
            kwargs["device"] = "cpu" if on_gpu else kwargs["device"]
        with self.operators.place(on_gpu):
            return _call_with_cuda_autocast(func, args, kwargs) if on_gpu else func(*args, **kwargs)

    def _move(self, func, tensor, *args, copy=False, **kwargs):
        if func is not Tensor.to:
            device, dtype = torch.device(func.__name__), None
        elif args and isinstance(args[0], Tensor):
            device, dtype = _DEVICE if _is_on_gpu(args[0]) else args[0].device, args[0].dtype
        else:
            device, dtype, *_ = torch._C._nn._parse_to(*args, **kwargs)
        on_gpu = device.type == "cuda" if device else _is_on_gpu(tensor)
        with self.operators.place(on_gpu):
            return tensor.to(dtype=dtype or tensor.dtype, copy=copy or on_gpu != _is_on_gpu(tensor))


def _call_with_cuda_autocast(func, args, kwargs):
    """Call `func` with the CPU's autocast set as CUDA's is."""
    enabled = torch.is_autocast_enabled("cuda")
    if enabled and func is torch.lstm:  # cuDNN uses fp16, whatever type autocast was given
        return tuple(output.half() for output in func(*args, **kwargs))
    if not enabled and not torch.is_autocast_enabled("cpu"):
        return func(*args, **kwargs)
    with torch.autocast("cpu", torch.get_autocast_dtype("cuda"), enabled, cache_enabled=False):
        return func(*args, **kwargs)


class _Operators(TorchDispatchMode):
    """Sees every operator, also in the backward pass. Checks its inputs' devices, and marks its outputs."""

    def __init__(self, gpu):
        super().__init__()
        self.gpu, self.on_gpu = gpu, False

    @contextmanager
    def place(self, on_gpu):
        """Put the tensors that are created during the block on the GPU, or on the CPU."""
        before, self.on_gpu = self.on_gpu, on_gpu
        try:
            yield
        finally:
            self.on_gpu = before

    def __torch_dispatch__(self, func, _types, args=(), kwargs=None):
        kwargs = kwargs or {}
        inputs = _list_tensors([args, *kwargs.values()])
        if any(map(_is_on_gpu, inputs)):
            _check_devices(func, args, inputs)
        result = func(*args, **kwargs)
        if self.on_gpu:
            # `torch.tensor` hands its new tensor to lift_fresh, so that input is new too.
            old = [] if func is aten.lift_fresh.default else [each.untyped_storage() for each in inputs]
            for output in _list_tensors(result):
                if not _is_on_gpu(output) and output.untyped_storage() not in old:
                    self.gpu.allocate(output)
        return result


def _check_devices(func, args, inputs):
    """Raise if an operator with an input on the GPU has another on the CPU, where CUDA does not allow it."""
    if func is aten.copy_.default:
        return
    if func.overloadpacket in _INDEXING:  # the indices may be anywhere
        inputs = [args[0], *(values for values in _list_tensors(args[2:]) if values.ndim)]
    elif torch.Tag.pointwise in func.tags:  # so may a single number, unless it is written to
        inputs = [each for each in inputs if each.ndim or (each is args[0] and func._schema.is_mutable)]
    if not all(map(_is_on_gpu, inputs)):
        raise RuntimeError(f"Expected all tensors to be on the same device, but {func} got cuda and cpu.")
