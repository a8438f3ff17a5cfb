"""Distil the ensemble into the screen: a small network that imitates the members and runs before them."""

import logging
from collections.abc import Mapping

import numpy as np
from scipy.special import expit

from pcl.chunks import chunks
from pcl.config.recipes.schema import Member
from pcl.db import scores
from pcl.db.labels import load_holdout_texts
from pcl.models.device import Device
from pcl.models.network import Network
from pcl.models.predictor import Predictor
from pcl.models.training.checkpoint import Checkpoint
from pcl.models.training.loop import train_network
from pcl.models.training.targets import Examples
from pcl.progress import progress
from pcl.records.labels import Label
from pcl.records.tags import Document
from pcl.services.scoring.language import find_foreign_paragraphs
from pcl.services.training.plan import Plan
from pcl.services.workspace import Workspace
from pcl.stats.pooling import OutOfFold
from pcl.text.copies import Originals
from pcl.text.words import fingerprint, has_words

log = logging.getLogger(__name__)


def distil_screen(
    workspace: Workspace,
    plan: Plan,
    options: Member,
    news: list[str],
    teachers: Mapping[Member, Predictor],
    known: OutOfFold,
    device: Device,
    checkpoint: Checkpoint,
) -> Network:
    """Train the screen on the members' predictions for the training labels and for `news`.

    The members take turns, so each text is scored by only one. On average that teaches their mean, at a
    fraction of the cost. Texts with an out-of-fold prediction in `known` are not scored again.
    """
    logits = dict(zip((label.text for label in known.labels), known.logits, strict=True))
    labels = plan.get_training_labels(options) + [Label(text, text, text, 0) for text in news]
    unknown = [label.text for label in labels if label.text not in logits]
    with progress("Scoring the screen's training texts", len(unknown), "paragraphs") as bar:
        for turn, (member, network) in enumerate(teachers.items()):
            for texts in chunks(unknown[turn :: len(teachers)], 256):
                tagged = plan.make_tagging(workspace, member).tag_texts(texts)
                if documents := [result for result in tagged if isinstance(result, Document)]:
                    predictions = network.predict(documents, 0, device).plain
                    logits |= zip((document.text for document in documents), predictions, strict=True)
                bar.update(len(texts))

    log.info(
        "Training the screen, %s, with %s news paragraphs.",
        plan.describe(workspace, options),
        f"{len(news):,}",
    )
    labels = [label for label in labels if label.text in logits]
    assert plan.recipe.screen
    probabilities = expit(np.array([logits[label.text] for label in labels]) / plan.recipe.screen.temperature)
    train = Examples(labels, [Document(label.text) for label in labels], probabilities)
    held_out = plan.get_validation_labels(options)
    validation = Examples(held_out, [Document(label.text) for label in held_out])
    start = plan.locate_start(workspace, options)
    return train_network(options, train, validation, plan.recipe.select_by, device, checkpoint, start)


def sample_unlabelled_news(workspace: Workspace, plan: Plan, count: int) -> list[str]:
    """Sample up to `count` distinct English paragraphs of stored news for the screen to train on.

    Copies of labelled texts are excluded, so that the holdout and the validation labels stay unseen.
    """
    with workspace.db.read() as connection:
        sample = scores.sample_texts(connection, count)
        held_out = load_holdout_texts(connection)
    seen = Originals(
        [*held_out, *(label.text for label in plan.labels), *(each.text for each in plan.held_out_news)]
    )
    foreign = {key for part in chunks(sample, 1000) for key in find_foreign_paragraphs(workspace, part)}
    usable = [text for key, text in sample.items() if key not in foreign and has_words(text)]
    texts = {fingerprint(text): text for text in usable}
    return [text for text in texts.values() if text not in seen]
