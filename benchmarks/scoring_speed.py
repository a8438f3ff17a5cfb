"""Compare the time of the whole `pcl score` process with the model time alone of one roberta-base.

Run `python -m benchmarks.scoring_speed DPM_FOLDER NEWS_FOLDER [--peer-share X]`, with the `default` recipe as
champion in PCL_HOME. The baselines (peers) are slow, so each scores a random sample, and its time is
extrapolated by token count.
"""

import argparse
import random
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.support import corpora
from benchmarks.support.peers import Peers, Run, seconds
from pcl.formats.readers import dpm
from pcl.records.labels import Label
from pcl.services.flags.listing import list_paragraphs


def time_pcl_score(texts: list[str]) -> float:
    with corpora.home_with(texts) as workspace:
        taken, memory = corpora.time_pcl(workspace, "score")
        rows = list(list_paragraphs(workspace))
    passed, flags = sum(row["stage"] == "ensemble" for row in rows), sum(bool(row["flagged"]) for row in rows)
    print(f"  pcl score: {len(texts) / taken:.1f} a second, in {taken:.0f} s and {memory:.2f} GB at most")
    print(f"    {passed / len(rows):.1%} reached the ensemble, and {flags} were flagged", flush=True)
    return taken


def pick_fastest(settings: dict[str, Run], trial: list[str]) -> tuple[str, Run]:
    if len(settings) > 1:
        for run in settings.values():
            run(trial[:2])  # warms it up
        return min(settings.items(), key=lambda setting: seconds(setting[1], trial))
    return next(iter(settings.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dpm", type=Path)
    parser.add_argument("news", type=Path)
    parser.add_argument("--peer-share", type=float, default=1, help="scales the peers' samples")
    given = parser.parse_args()
    labels = (row for row in dpm.read_labels(given.dpm / dpm.PARAGRAPHS) if isinstance(row, Label))
    corpus = {
        "News": corpora.news(given.news)[1],
        "DPM dev": list(dict.fromkeys(label.text for label in labels if label.split == "holdout")),
    }
    rng, peers = random.Random(0), Peers()
    with TemporaryDirectory() as folder:
        contenders = [
            (name, *pick_fastest(settings, rng.sample(corpus["News"], trial)), sample)
            for name, settings, trial, sample in (
                ("transformers pipeline", peers.transformers_pipeline(), 24, 150),
                ("ONNX Runtime int8", peers.onnx_int8(Path(folder)), 160, 1000),
                ("ulfri", peers.fifty_rounds(), 0, 2),
            )
        ]
    for title, texts in corpus.items():
        tokens = peers.tokens(texts)
        print(
            f"{title}: {len(texts):,} paragraphs, of {tokens / len(texts):.0f} tokens on average", flush=True
        )
        pcl_seconds = time_pcl_score(texts)
        for name, setting, run, size in contenders:
            sample = rng.sample(texts, min(len(texts), max(1, round(size * given.peer_share))))
            peer_seconds = seconds(run, sample) * tokens / peers.tokens(sample)
            rate = f"{len(texts) / peer_seconds:.2f} a second on {len(sample)}"
            print(f"  {name} ({setting}): {rate}; pcl is {peer_seconds / pcl_seconds:.1f}x", flush=True)


if __name__ == "__main__":
    main()
