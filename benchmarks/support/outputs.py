"""Compute the bundled model's outputs for labelled paragraphs once, and keep them in the user's cache."""

import numpy as np
from platformdirs import user_cache_path

from benchmarks.support.desks import Base, Corpus
from pcl.chunks import chunks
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


def load_corpora(workspace: Workspace, news: list[Label], test: list[Label]) -> tuple[Base, Corpus, Corpus]:
    """Score the news as `pcl score` does, and the test paragraphs with the full ensemble."""
    model = Model(workspace, install_bundled(workspace))
    assert model.manifest.recipe.screen
    validation = load_validation(workspace, model.version)
    base = Base(model.manifest.threshold, validation, model.manifest.recipe.screen.flags_kept)
    screen_cut = validation.choose_screen_cut(base.threshold, base.flags_kept)
    return base, _load_corpus(model, news, screen_cut), _load_corpus(model, test, 0.0)


def _load_corpus(model: Model, labels: list[Label], screen_cut: float) -> Corpus:
    texts = [label.text for label in labels]
    key = digest(repr((model.manifest.checksums, model.manifest.calibration, screen_cut, texts)))
    path = user_cache_path("pcl", ensure_exists=True) / f"outputs-{key}.npy"
    if not path.exists():
        pages = []
        with progress("Scoring", len(texts), "paragraphs") as bar:
            for page in chunks(texts, 256):
                pages.append(_compute_outputs(model, page, screen_cut))
                bar.update(len(page))
        np.save(path, np.vstack(pages))
    table = np.load(path)
    return Corpus(labels, Sample(texts, table[:, 1], table[:, 2:]), table[:, 0])


def _compute_outputs(model: Model, texts: list[str], screen_cut: float) -> Floats:
    """Return a row for each text: the screen's probability, the stored one, and the best member's vector."""
    assert model.screen
    ensemble, documents = model.ensemble, list(map(Document, texts))
    by_screen = model.screen.calibration(model.screen.network.predict(documents, 0, ensemble.device).plain)
    probabilities, vectors = by_screen.copy(), np.empty((len(texts), ensemble.networks[0].head.in_features))
    cleared, passed = np.flatnonzero(by_screen < screen_cut), np.flatnonzero(by_screen >= screen_cut)
    vectors[cleared] = ensemble.networks[0].skim([documents[row] for row in cleared], ensemble.device).vectors
    logits = ensemble.predict_on(ensemble.device, [documents[row] for row in passed])
    probabilities[passed], vectors[passed] = ensemble.calibration(pool_draws(logits.draws)), logits.vectors
    return np.column_stack([by_screen, probabilities, vectors])
