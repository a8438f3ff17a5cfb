"""One roberta-base, run in the usual ways. Each peer is timed on its model alone, in its best setting."""

import os
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer, pipeline

from pcl.chunks import chunks

ENCODER = "FacebookAI/roberta-base"
BATCH_SIZES = (1, 8)

Run = Callable[[Sequence[str]], object]


def seconds(run: Run, texts: Sequence[str]) -> float:
    start = time.perf_counter()
    run(texts)
    return time.perf_counter() - start


class Peers:
    """Each method gives the settings to choose from, by name."""

    def __init__(self) -> None:
        self.tokenizer: Any = AutoTokenizer.from_pretrained(ENCODER)
        self.model = AutoModelForSequenceClassification.from_pretrained(ENCODER).eval()

    def tokens(self, texts: Sequence[str]) -> int:
        return sum(map(len, self.tokenizer(list(texts), truncation=True)["input_ids"]))

    def transformers_pipeline(self) -> dict[str, Run]:
        classify = pipeline("text-classification", model=self.model, tokenizer=self.tokenizer, device="cpu")
        return {f"batch {size}": partial(classify, batch_size=size, truncation=True) for size in BATCH_SIZES}

    def onnx_int8(self, folder: Path) -> dict[str, Run]:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime
        from onnxruntime.quantization import quantize_dynamic

        example = self.tokenizer(
            ["A short one.", "A rather longer example."], padding=True, return_tensors="pt"
        )
        torch.onnx.export(
            self.model,
            (example["input_ids"], example["attention_mask"]),
            folder / "fp32.onnx",
            input_names=["input_ids", "attention_mask"],
            dynamic_axes={name: {0: "texts", 1: "tokens"} for name in ("input_ids", "attention_mask")},
            dynamo=False,
        )
        quantize_dynamic(folder / "fp32.onnx", folder / "int8.onnx")
        settings = {}
        for level in ("ORT_ENABLE_ALL", "ORT_ENABLE_BASIC"):
            options = onnxruntime.SessionOptions()
            options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
            options.intra_op_num_threads = torch.get_num_threads()
            session = onnxruntime.InferenceSession(folder / "int8.onnx", options)
            settings |= {
                f"batch {size}, {level}": partial(self._sorted, session, size) for size in BATCH_SIZES
            }
        return settings

    def _sorted(self, session: Any, size: int, texts: Sequence[str]) -> None:
        for ids in chunks(sorted(self.tokenizer(list(texts), truncation=True)["input_ids"], key=len), size):
            session.run(None, dict(self.tokenizer.pad({"input_ids": ids}, return_tensors="np")))
