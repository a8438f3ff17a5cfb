"""Texts and temporary homes that the accuracy and speed benchmarks share."""

import gzip
import json
import os
import random
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from bundle.corpus import is_for_tuning
from pcl.db import registry
from pcl.services.ingest.ingest_news import ingest
from pcl.services.versions.registry import get_model_folder
from pcl.services.workspace import Workspace, open_workspace
from pcl.text.words import digest

ONE_ARTICLE_FOR_THE_SCREEN_IN = 9

# The kernel's peak memory for a child process includes its parent's, so the child prints its own.
_PCL = """
import atexit, pathlib, pcl.cli
atexit.register(lambda: print(pathlib.Path("/proc/self/status").read_text()))
pcl.cli.main()
"""


def news(folder: Path) -> tuple[list[str], list[str]]:
    """Split the news into paragraphs that the screen may train on, and distinct others to time scoring on."""
    sides: tuple[list[str], list[str]] = ([], [])
    for path in sorted(folder.glob("*.jsonl")):
        for row in map(json.loads, path.read_bytes().splitlines()):
            article = row.get("url") or row["id"].rpartition("/")[0]
            sides[bool(int(digest(article), 16) % ONE_ARTICLE_FOR_THE_SCREEN_IN)].append(row["text"])
    seen = set(sides[0])
    return sides[0], [text for text in dict.fromkeys(sides[1]) if text not in seen]


class Article(NamedTuple):
    url: str
    texts: list[str]


def read_test_articles(real_news: Path) -> list[Article]:
    """Return the test half of the real news in a fixed random order. No stage has learnt or chosen on it."""
    with gzip.open(real_news / "articles.jsonl.gz") as lines:
        rows = [row for row in map(json.loads, lines) if not is_for_tuning(row["url"])]
    random.Random(0).shuffle(rows)
    return [Article(row["url"], row["text"].split("\n\n")) for row in rows]


def store(workspace: Workspace, texts: Sequence[str], name: str = "news") -> None:
    path = workspace.settings.home / f"{name}.jsonl"
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts), encoding="utf-8")
    ingest(workspace, [path])


@contextmanager
def home_with(texts: Sequence[str]) -> Iterator[Workspace]:
    """Yield a temporary home with these paragraphs and the champion of PCL_HOME."""
    with open_workspace() as usual:
        folder = get_model_folder(usual)
    with TemporaryDirectory() as home, open_workspace(home) as workspace:
        workspace.settings.models_folder.symlink_to(folder.parent)
        with workspace.db.write() as connection:
            registry.register_version(connection, folder.name, "default")
            registry.add_promotion(connection, folder.name, "for the benchmark")
        store(workspace, texts)
        yield workspace


def time_pcl(workspace: Workspace, *arguments: str) -> tuple[float, float]:
    """Run a `pcl` command. Return the seconds that it takes and its peak memory in GB. Linux only."""
    start = time.perf_counter()
    output = subprocess.check_output(
        [sys.executable, "-c", _PCL, *arguments], env=os.environ | {"PCL_HOME": str(workspace.settings.home)}
    )
    return time.perf_counter() - start, int(output.split(b"VmHWM:")[-1].split()[0]) * 1024 / 1e9
