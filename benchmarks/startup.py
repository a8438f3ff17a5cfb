"""Time the light commands, compared with importing sqlalchemy.orm. Uses the home in PCL_HOME."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

RUNS = 15


def time_command(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    pcl = str(Path(sys.executable).with_name("pcl"))
    commands = {
        "import sqlalchemy.orm": [sys.executable, "-c", "import sqlalchemy.orm"],
        "pcl --help": [pcl, "--help"],
        "pcl flags": [pcl, "flags"],
    }
    # Interleave the commands, so that changes in load affect all equally. The first turn warms the caches.
    turns = [[time_command(command) for command in commands.values()] for _ in range(RUNS + 1)][1:]
    medians = [statistics.median(times) for times in zip(*turns, strict=True)]
    for name, median in zip(commands, medians, strict=True):
        print(f"{name:24}{median:6.2f} s{median / medians[0]:6.1f}x")


if __name__ == "__main__":
    main()
