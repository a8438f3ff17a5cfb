"""The blind audit: how paragraphs are drawn, and what the answers say of precision and recall.

A pick is a paragraph id, uniform over all of them and with replacement. It is kept at its stratum's rate.
So every paragraph's chance is known without counting any, and a draw costs the same at any size.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pcl.stats.arrays import Bools, Floats
from pcl.stats.rates import Rate

# Roughly as the square root of the share that is patronizing, which gives the narrowest intervals.
KEEP_RATES = {"flagged": 1.0, "near": 0.6, "low": 0.25, "lowest": 0.08}
MIN_PARAGRAPHS = 30


class Answer(NamedTuple):
    paragraph: int
    chance: float
    flagged: bool
    patronizing: bool


class Share(NamedTuple):
    """With its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Audit:
    """A share is None while there is not enough data for it."""

    paragraphs: int
    precision: Share | None = None
    recall: Share | None = None


def stratum(probability: float, flagged: bool) -> str:
    if flagged:
        return "flagged"
    return "near" if probability >= 0.1 else "low" if probability >= 0.02 else "lowest"


def keep(rng: random.Random, stratum: str, ids: int) -> float | None:
    """If this pick is kept: the chance that one pick, among so many ids, draws this very paragraph."""
    return KEEP_RATES[stratum] / ids if rng.random() < KEEP_RATES[stratum] else None


def estimate(answers: Sequence[Answer]) -> Audit:
    """Each answer weighs the inverse of its chance. With equal weights, the intervals are Jeffreys'."""
    paragraphs = len({answer.paragraph for answer in answers})
    if paragraphs < MIN_PARAGRAPHS:
        return Audit(paragraphs)
    _, chance, flagged, patronizing = map(np.array, zip(*answers, strict=True))
    if not flagged.any():
        return Audit(paragraphs)
    weights = chance.max() / chance
    hits = _total(weights[flagged], patronizing[flagged])
    precision = _share(hits, _total(weights[flagged], ~patronizing[flagged]))
    if flagged.all():
        return Audit(paragraphs, precision)
    return Audit(paragraphs, precision, _share(hits, _total(weights[~flagged], patronizing[~flagged])))


def proportion(count: int, total: int) -> Share | None:
    """With Wilson's interval."""
    return Share(count / total, *Rate(count, total).interval) if total else None


def kappa(pairs: Sequence[tuple[bool, bool]]) -> float | None:
    """Cohen's. None where every verdict is the same, since chance alone would then agree."""
    if len({verdict for pair in pairs for verdict in pair}) < 2:
        return None
    first, second = np.array(pairs).T
    by_chance = first.mean() * second.mean() + (1 - first.mean()) * (1 - second.mean())
    return float(((first == second).mean() - by_chance) / (1 - by_chance))


class _Total(NamedTuple):
    """The weight of some answers, and a gamma distribution for what it stands for."""

    seen: float
    shape: float
    scale: float


def _total(weights: Floats, counted: Bools) -> _Total:
    """Half an unseen answer of typical weight is added, as in Jeffreys' prior.

    Without it, a sample that happens to hold no miss would claim that there is none.
    """
    typical, seen = (weights**2).sum() / weights.sum(), weights[counted]
    mean, variance = seen.sum() + typical / 2, (seen**2).sum() + typical**2 / 2
    return _Total(float(seen.sum()), float(mean**2 / variance), float(variance / mean))


def _share(part: _Total, rest: _Total) -> Share | None:
    from scipy.special import betaincinv  # slow to import, and a draw doesn't need it

    if not part.seen + rest.seen:
        return None
    value = part.seen / (part.seen + rest.seen)
    beta = betaincinv(part.shape, rest.shape, [0.025, 0.975])
    low, high = part.scale * beta / (part.scale * beta + rest.scale * (1 - beta))
    return Share(value, min(float(low), value), max(float(high), value))
