"""Time `pcl ingest` on JSON Lines, against pandas reading the same file and calling `to_sql`.

Each runs in its own process and writes a new SQLite file. A run on a tenth of the rows shows whether memory
grows with the input.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from pcl import starter

PANDAS = """
import sys, pandas, sqlalchemy
pandas.read_json(sys.argv[1], lines=True).to_sql("news", sqlalchemy.create_engine(f"sqlite:///{sys.argv[2]}"))
"""
PARAGRAPHS_PER_ARTICLE = 10


def write_news(path: Path, size: int, shape: str) -> None:
    """Write `size` paragraphs from the starter corpus, each made distinct by a number."""
    texts = [json.loads(line)["text"] for file in starter.FILES for line in file.read_bytes().splitlines()]
    rng, start = random.Random(0), datetime(2026, 1, 1, tzinfo=UTC)
    with path.open("w", encoding="utf-8") as file:
        for number in range(size):
            row = {"id": number, "text": f"{rng.choice(texts)} ({number})"}
            if shape == "articles":
                article = number // PARAGRAPHS_PER_ARTICLE
                row |= {
                    "url": f"https://example.org/news/{article}",
                    "title": f"Story {article}",
                    "published_at": (start + timedelta(minutes=article)).isoformat(),
                    "source": "Courier",
                }
            print(json.dumps(row, ensure_ascii=False), file=file)


def measure(name: str, arguments: list[str | Path], home: Path) -> float:
    environment = {key: value for key, value in os.environ.items() if not key.startswith("PCL_")}
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *arguments], env=environment | {"PCL_HOME": str(home)}, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit(f"{name} failed.")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"{name:24}{seconds:7.1f} s{usage.ru_utime + usage.ru_stime:7.1f} s of CPU{megabytes:7.0f} MB")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1_000_000, help="paragraphs")
    parser.add_argument(
        "--shape",
        choices=["articles", "bare"],
        default="articles",
        help="articles: ten rows per URL, with title, date and source; bare: only an id and a text",
    )
    options = parser.parse_args()
    with TemporaryDirectory() as name:
        folder = Path(name)
        for size in (options.size // 10, options.size):
            write_news(news := folder / f"{size}.jsonl", size, options.shape)
            ours = measure(f"pcl, {size:,} rows", ["-m", "pcl", "ingest", news], folder / str(size))
        theirs = measure(f"pandas, {size:,} rows", ["-c", PANDAS, news, folder / "pandas.db"], folder)
    print(f"pcl takes {ours / theirs:.1f} times as long.")


if __name__ == "__main__":
    main()
