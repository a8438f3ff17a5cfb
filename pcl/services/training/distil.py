"""Distil the ensemble into the screen: a small network that imitates the members and runs before them."""

import logging
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
from scipy.special import expit

from pcl.chunks import chunks
from pcl.config.recipes.schema import Member
from pcl.db import scores
from pcl.db.labels import load_holdout_texts
from pcl.models.artifact.manifest import WORD_FILTER
from pcl.models.artifact.network import SavedNetwork
from pcl.models.cascade import find_suspects, recheck_suspects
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
from pcl.services.training.write_version import Screened, Trained
from pcl.services.workspace import Workspace
from pcl.stats.word_filter import WordFilter
from pcl.text.copies import Originals
from pcl.text.sentences import split_passages
from pcl.text.words import fingerprint, has_words

log = logging.getLogger(__name__)

SUSPECT_LOGIT = -1.0  # a passage that a member scores above this may well cause a flag


def distil_screen(
    workspace: Workspace,
    plan: Plan,
    options: Member,
    news: list[str],
    teachers: Mapping[Member, Predictor],
    device: Device,
    checkpoint: Checkpoint,
) -> tuple[Network, WordFilter | None]:
    """Train the screen on the members' predictions for the passages of the training labels and of `news`."""
    texts = [label.text for label in plan.get_training_labels(options)] + news
    logits = _score_passages(workspace, plan, texts, options.sentences, teachers, device)
    description = plan.describe(workspace, options)
    log.info("Training the screen, %s, with %s news paragraphs.", description, f"{len(news):,}")
    assert plan.recipe.screen
    raw = np.array([*logits.values()])
    targets = raw / plan.recipe.screen.temperature
    labels = [Label(text, text, text, 4 * (logit > 0)) for text, logit in logits.items()]
    train = Examples(labels, list(map(Document, logits)), expit(targets))
    held_out = plan.get_validation_labels(options)
    validation = Examples(held_out, [Document(label.text) for label in held_out])
    start = plan.locate_start(workspace, options)
    network = train_network(options, train, validation, plan.recipe.select_by, device, checkpoint, start)
    return network, network.fit_word_filter(list(logits), targets, raw > SUSPECT_LOGIT)


def measure_screen(
    folder: Path, members: Sequence[Trained], documents: Sequence[Document], device: Device
) -> Screened:
    """Return each stage's logits for the documents. An ensemble of one member gets no second stage.

    `folder` is the saved network's. Its word filter, if it has one, lies beside it.
    """
    path = folder.with_name(WORD_FILTER)
    word_filter = WordFilter.load(path) if path.exists() else None
    suspects = find_suspects(SavedNetwork(folder), word_filter, [each.text for each in documents], device)
    stages = [np.array([suspect.logit for suspect in suspects])]
    if len(members) > 1:
        stages.append(recheck_suspects(SavedNetwork(members[0].folder), documents, suspects, device))
    return Screened(folder, word_filter, stages)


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


def _score_passages(
    workspace: Workspace,
    plan: Plan,
    texts: list[str],
    by_sentence: bool,
    teachers: Mapping[Member, Predictor],
    device: Device,
) -> dict[str, float]:
    """Return a member's logit for each passage of the texts that can be tagged.

    The members take turns, so each text is scored by only one. On average that teaches their mean, at a
    fraction of the cost.
    """
    logits: dict[str, float] = {}
    with progress("Scoring the screen's training texts", len(texts), "paragraphs") as bar:
        for turn, (member, network) in enumerate(teachers.items()):
            for page in chunks(texts[turn :: len(teachers)], 1024):
                tagged = plan.make_tagging(workspace, member).tag_texts(page)
                if documents := [result for result in tagged if isinstance(result, Document)]:
                    passages = [split_passages(document.text, by_sentence) for document in documents]
                    scored = chain(*network.score_passages(documents, passages, device))
                    logits |= zip((passage.text for passage in chain(*passages)), scored, strict=True)
                bar.update(len(page))
    return logits
