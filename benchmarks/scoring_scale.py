"""Check that `pcl score` uses constant memory and linear time from 10,000 paragraphs to 100,000.

`python -m benchmarks.scoring_scale NEWS_FOLDER [WORDS]` uses the champion of PCL_HOME. The corpus has fewer
than 100,000 paragraphs, so each text is a distinct run of WORDS words from one of them.
"""

import random
import sys
from pathlib import Path

from benchmarks.support import corpora


def main(news: str, length: str = "12") -> None:
    paragraphs, size = (text.split() for text in corpora.news(Path(news))[1]), int(length)
    runs = (" ".join(words[at : at + size]) for words in paragraphs for at in range(len(words) - size + 1))
    texts = list(dict.fromkeys(runs))
    for count in (10_000, 100_000):
        with corpora.home_with(random.Random(0).sample(texts, count)) as workspace:
            seconds, memory = corpora.time_pcl(workspace, "score")
        print(f"{count:7,}: {seconds:.0f} s, {1000 * seconds / count:.2f} ms each, {memory:.2f} GB at most")


if __name__ == "__main__":
    main(*sys.argv[1:])
