"""The starter corpus: fictional news paragraphs, model-written and model-labelled."""

from pathlib import Path

FILES = sorted(Path(__file__).parent.glob("*.jsonl"))
