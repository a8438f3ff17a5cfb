"""Recognising a text's syndicated copies, which may gain a dateline, lose a sentence or change a word."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from pcl.text.words import fingerprint, plain_words

_WORDS_A_RUN = 4
_LEAST_RUNS = 6  # fewer are shared by any two texts with the same stock phrase
_SHARE = 0.6


class Originals:
    """`text in originals` if it has the same letters as one, or most of the shorter one's runs of words."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._fingerprints: set[str] = set()
        self._sizes: list[int] = []
        self._holders: dict[int, list[int]] = defaultdict(list)
        for number, text in enumerate(texts):
            self._fingerprints.add(fingerprint(text))
            self._sizes.append(len(runs := _runs(text)))
            for run in runs:
                self._holders[run].append(number)

    def __contains__(self, text: str) -> bool:
        runs = _runs(text)
        shared = Counter(number for run in runs for number in self._holders.get(run, ()))
        return fingerprint(text) in self._fingerprints or any(
            count >= max(_LEAST_RUNS, _SHARE * min(len(runs), self._sizes[number]))
            for number, count in shared.items()
        )


def _runs(text: str) -> set[int]:
    words = plain_words(text)
    return {hash(tuple(words[at : at + _WORDS_A_RUN])) for at in range(len(words) - _WORDS_A_RUN + 1)}
