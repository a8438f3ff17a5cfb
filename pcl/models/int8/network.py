"""Run a saved RoBERTa member without PyTorch: its int8 graph in ONNX Runtime, and the rest in NumPy."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from scipy.special import erf, expit
from threadpoolctl import ThreadpoolController

from pcl.chunks import chunks
from pcl.models.device import count_threads
from pcl.models.inputs import Window
from pcl.models.masks import build_mask_table, list_offsets
from pcl.models.predictor import HEAD_SIZE, WindowOutputs
from pcl.stats.arrays import Floats

GRAPH = "int8.onnx"

_TOKENS_PER_BATCH = 512
_ROWS_PER_PRODUCT = 256  # in NumPy, where each dropout round of a window is a row

Singles = NDArray[np.float32]


class Int8Network:
    """Runs windows of equal length together. So there is no padding, and no result depends on a batch.

    The graph computes `RobertaEncoder.lower`. `_finish` computes `RobertaEncoder.upper` and the output layer.
    """

    def __init__(self, folder: Path, dropout: float) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # batches run in parallel, which wastes less time than splitting one
        # Its fused SkipLayerNormalization is several times slower than the two steps that it replaces.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.enable_mem_pattern = False  # it would cache a memory plan for every input length
        self.session = onnxruntime.InferenceSession(folder / GRAPH, options, ["CPUExecutionProvider"])
        # The graphs of model formats up to 6 take one window at a time.
        self.budget = 0 if self.session.get_inputs()[0].shape[0] == 1 else _TOKENS_PER_BATCH

        self.blas = ThreadpoolController().select(user_api="blas")

        config = json.loads((folder / "config.json").read_bytes())
        self.layers, self.width = config["num_hidden_layers"], config["hidden_size"]
        self.epsilon, self.dropout = config["layer_norm_eps"], dropout
        last = f"encoder.layers.{self.layers - 1}."
        with safe_open(folder / "weights.safetensors", "np") as file:
            names = [name for name in file.keys() if name.startswith((last, "head.", "span_head."))]  # noqa: SIM118
            self.weights = {name.removeprefix(last): file.get_tensor(name) for name in names}

    def run_windows(self, windows: Sequence[Window], rounds: int) -> WindowOutputs:
        states, attended = np.empty((2, len(windows), self.width), np.float32)
        logits, vectors = np.empty((len(windows), HEAD_SIZE + rounds)), np.empty((len(windows), self.width))
        tokens: dict[Window, Floats] = {}

        def run_graph(rows: list[int]) -> None:
            ids = np.array([windows[row].ids for row in rows], dtype=np.int64)
            states[rows], attended[rows], by_token = self.session.run(None, {"ids": ids})
            if "span_head.weight" in self.weights:
                span_logits = np.einsum("wtd,d->wt", by_token, self.weights["span_head.weight"][0])
                probabilities = expit(span_logits + self.weights["span_head.bias"])
                tokens.update(zip((windows[row] for row in rows), probabilities, strict=True))

        def finish(rows: list[int]) -> None:
            by_round, vectors[rows] = self._finish(states[rows], attended[rows], rounds)
            logits[rows] = np.hstack([by_round[0], by_round[1:, :, 0].T])

        # NumPy's own threads would ignore a CPU quota, and spin after each product while ours have work.
        with ThreadPoolExecutor(count_threads()) as threads, self.blas.limit(limits=1):
            list(threads.map(run_graph, self._batch_by_length(windows)))
            list(threads.map(finish, chunks(range(len(windows)), 1 + _ROWS_PER_PRODUCT // (1 + rounds))))
        return WindowOutputs(logits, vectors, tokens)

    def _batch_by_length(self, windows: Sequence[Window]) -> Iterator[list[int]]:
        """Yield batches of rows. The longest come first, so that the threads finish together."""
        by_length = defaultdict(list)
        for row, window in enumerate(windows):
            by_length[len(window)].append(row)
        for length in sorted(by_length, reverse=True):
            yield from chunks(by_length[length], max(1, self.budget // length))

    def _finish(self, states: Singles, attended: Singles, rounds: int) -> tuple[Singles, Singles]:
        """Return the logits, [1 + rounds, windows, HEAD_SIZE], and the vectors without dropout."""
        after_attention, after_output, before_head = self._build_masks(rounds)
        mixed = self._project("attention.output.dense", attended) * after_attention
        states = self._normalize("attention.output.LayerNorm", mixed + states)
        wide = self._project("intermediate.dense", states)
        narrow = self._project("output.dense", wide * (1 + erf(wide * 0.5**0.5)) / 2)
        vectors = self._normalize("output.LayerNorm", narrow * after_output + states)
        return self._project("head", vectors * before_head), vectors[0]

    def _build_masks(self, rounds: int) -> Singles:
        """Return the last three dropout layers' masks, [3, 1 + rounds, 1, width]. Each starts with ones."""
        masks = np.ones((3, 1 + rounds, 1, self.width), np.float32)
        sites = 2 * self.layers + 2  # two in each layer, one after the embeddings and one before the head
        for number in range(rounds):
            for site, offset in enumerate(list_offsets(number, sites)[-3:]):
                masks[site, 1 + number] = build_mask_table(self.dropout)[offset : offset + self.width]
        return masks

    def _project(self, name: str, values: Singles) -> Singles:
        rows = values.reshape(-1, values.shape[-1]) @ self.weights[f"{name}.weight"].T
        return np.asarray(rows.reshape(*values.shape[:-1], -1) + self.weights[f"{name}.bias"])

    def _normalize(self, name: str, values: Singles) -> Singles:
        centred = values - values.mean(axis=-1, keepdims=True)
        scaled = centred / np.sqrt(np.square(centred).mean(axis=-1, keepdims=True) + self.epsilon)
        return np.asarray(scaled * self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"])
