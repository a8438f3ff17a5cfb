"""Time POST /api/check for 800-word drafts of real news, through a running desk with PCL_HOME's champion.

Each draft is a different article, cut at 800 words, with its headline. Requests are sent one at a time.
"""

import argparse
import gzip
import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path

import httpx
import numpy as np
import psutil

from benchmarks.support.corpora import home_with
from pcl.formats.paragraphs import split_paragraphs
from pcl.services.review.accounts import add_account, create_token

WORDS = 800


def load_drafts(articles: Path, count: int) -> list[dict[str, str]]:
    drafts = []
    for article in map(json.loads, gzip.decompress(articles.read_bytes()).splitlines()):
        paragraphs, left = [], WORDS
        for paragraph in split_paragraphs(article["text"]):
            if words := paragraph.split()[:left]:
                paragraphs.append(" ".join(words))
                left -= len(words)
        if not left:
            drafts.append({"title": article["title"], "text": "\n\n".join(paragraphs)})
    return random.Random(0).sample(drafts, count)


def time_check(client: httpx.Client, draft: dict[str, str]) -> float:
    start = time.perf_counter()
    client.post("/api/check", json=draft).raise_for_status()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("articles", type=Path, help="a .jsonl.gz file with `title` and `text`")
    parser.add_argument("--drafts", type=int, default=300)
    options = parser.parse_args()
    first, *drafts = load_drafts(options.articles, options.drafts + 1)
    with home_with(["The benchmark stores no news."]) as workspace:
        add_account(workspace, "cms", None)
        headers = {"Authorization": f"Bearer {create_token(workspace, 'cms')}"}
        environment = os.environ | {"PCL_HOME": str(workspace.settings.home)}
        command = [sys.executable, "-m", "pcl", "review", "--port", "0"]
        started = time.perf_counter()
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as desk:
            try:
                url, process = desk.stdout.readline().split()[-1], psutil.Process(desk.pid)
                with httpx.Client(base_url=url, headers=headers, timeout=600, trust_env=False) as client:
                    time_check(client, first)  # it waits for the model to load
                    print(f"From the desk's start to its first answer: {time.perf_counter() - started:.1f} s")
                    cpu_before = sum(process.cpu_times()[:2])
                    seconds = [time_check(client, draft) for draft in drafts]
                    cpu = (sum(process.cpu_times()[:2]) - cpu_before) / len(drafts)
                    memory = process.memory_info().rss / 1e9
            finally:
                desk.terminate()
    median, p90, p99 = np.percentile(seconds, [50, 90, 99])
    print(f"{len(drafts)} drafts: median {median:.2f} s, 90th percentile {p90:.2f} s, 99th {p99:.2f} s")
    print(f"The desk used {cpu:.2f} CPU-seconds a draft, and {memory:.1f} GB of memory.")


if __name__ == "__main__":
    main()
