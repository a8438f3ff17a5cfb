"""Whether `pcl score` keeps its memory flat and its time linear from 10,000 paragraphs to 100,000.

`python -m benchmarks.scoring_scale NEWS_FOLDER [WORDS]`, with the champion of PCL_HOME. There are not
100,000 real paragraphs at hand, so each is a distinct run of so many words from one of them.
"""

import random
import sys
from pathlib import Path

from benchmarks import corpora


def main(news: str, length: str = "12") -> None:
    paragraphs, size = (text.split() for text in corpora.news(Path(news))[1]), int(length)
    runs = (" ".join(words[at : at + size]) for words in paragraphs for at in range(len(words) - size + 1))
    texts = list(dict.fromkeys(runs))
    for count in (10_000, 100_000):
        with corpora.home_with(random.Random(0).sample(texts, count)) as workspace:
            taken, memory = corpora.time_pcl(workspace, "score")
        print(f"{count:7,}: {taken:.0f} s, {1000 * taken / count:.2f} ms each, {memory:.2f} GB at most")


if __name__ == "__main__":
    main(*sys.argv[1:])
