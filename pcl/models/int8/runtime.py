"""Run the graphs that `quantize` writes, with ONNX Runtime."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from pcl.chunks import chunks
from pcl.models.families.base import State
from pcl.models.inputs import Window

GRAPH = "int8.onnx"
_WINDOWS_PER_BATCH = 128


class Int8Lower:
    """Runs each window alone, in a thread pool. So there is no padding, and no result depends on a batch."""

    def __init__(self, path: Path) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        # Its fused SkipLayerNormalization is several times slower than the two steps that it replaces.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.enable_mem_pattern = False  # it would cache a memory plan for every input length
        self.session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])

    def batches(self, windows: Sequence[Window]) -> Iterator[tuple[list[int], State]]:
        """Yield batches of indices into `windows`, with what `RobertaEncoder.lower` returns for them."""
        with ThreadPoolExecutor(torch.get_num_threads()) as threads:
            for rows in chunks(range(len(windows)), _WINDOWS_PER_BATCH):
                outputs = threads.map(self._run, (windows[row] for row in rows))
                states, attended, tokens = zip(*outputs, strict=True)
                yield rows, (torch.stack(states), torch.stack(attended), pad_sequence(list(tokens), True))

    def _run(self, window: Window) -> list[Tensor]:
        outputs = self.session.run(None, {"ids": np.array([window.ids], dtype=np.int64)})
        return [torch.from_numpy(output[0]) for output in outputs]
