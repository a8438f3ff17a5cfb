"""Time `pcl run` from an empty home to the flags in examples/news. Download the encoders first."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

RUNS = 3


def time_first_run() -> float:
    command = [sys.executable, "-m", "pcl", "run", str(Path(__file__).parents[1] / "examples" / "news")]
    with TemporaryDirectory() as home:
        start = time.perf_counter()
        subprocess.run(command, env=os.environ | {"PCL_HOME": home}, check=True, capture_output=True)
        return time.perf_counter() - start


if __name__ == "__main__":
    seconds = [time_first_run() for _ in range(RUNS)]
    print(f"Median {statistics.median(seconds):.0f} s, of", ", ".join(f"{each:.0f}" for each in seconds))
