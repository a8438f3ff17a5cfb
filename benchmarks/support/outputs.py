"""Compute the bundled model's outputs for labelled paragraphs once, and keep them in the user's cache."""

from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from benchmarks.support.desks import Base, Corpus
from pcl import bundled
from pcl.chunks import chunks
from pcl.models.artifact.manifest import Manifest
from pcl.progress import progress
from pcl.records.labels import Label
from pcl.records.tags import Document
from pcl.services.scoring.model import Model
from pcl.services.versions.install import install_bundled
from pcl.services.versions.thresholds import load_validation
from pcl.services.workspace import Workspace
from pcl.stats.adjustment import Sample
from pcl.stats.arrays import Floats
from pcl.stats.calibration import pool_draws
from pcl.text.words import digest


def load_corpora(workspace: Workspace, *parts: list[Label]) -> tuple[Base, list[Corpus]]:
    model = Model(workspace, install_bundled(workspace))
    assert model.screen
    assert model.manifest.recipe.screen
    rows, corpora = _load_rows(model, [label.text for labels in parts for label in labels]), []
    for labels in parts:
        texts = [label.text for label in labels]
        table = np.array([rows[digest(text)] for text in texts], dtype=float)
        sample = Sample(texts, model.ensemble.calibration(table[:, 1]), table[:, 2:])
        corpora.append(Corpus(labels, sample, model.screen.calibration(table[:, 0])))
    validation = load_validation(workspace, model.version)
    return Base(model.manifest.threshold, validation, model.manifest.recipe.screen.flags_kept), corpora


def locate_cache() -> Path:
    """Return the cache's path, which depends on the checksums of the model's weights."""
    checksums = Manifest.read(bundled.FOLDER).checksums
    weights = [checksums[name] for name in sorted(checksums) if name.endswith(".safetensors")]
    return user_cache_path("pcl", ensure_exists=True) / f"bundled-outputs-{digest(str(weights))}.npz"


def _load_rows(model: Model, texts: list[str]) -> dict[str, Floats]:
    """Return, by each text's digest, the screen's logit, the ensemble's, and the best member's vector."""
    assert model.screen
    path, rows, device = locate_cache(), {}, model.ensemble.device
    if path.exists():
        with np.load(path) as arrays:
            rows = dict(zip(arrays["keys"].tolist(), arrays["rows"], strict=True))
    missing = [text for text in dict.fromkeys(texts) if digest(text) not in rows]
    with progress("Scoring", len(missing), "paragraphs") as bar:
        for page in chunks(missing, 256):
            documents = list(map(Document, page))
            by_screen = model.screen.network.predict(documents, 0, device).plain
            logits = model.ensemble.predict_on(device, documents)
            table = np.column_stack([by_screen, pool_draws(logits.draws), logits.vectors]).astype(np.float32)
            rows |= zip(map(digest, page), table, strict=True)
            np.savez(path, keys=list(rows), rows=list(rows.values()))
            bar.update(len(page))
    return rows
