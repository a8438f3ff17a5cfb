"""Small helpers that tests of every layer use."""

import csv
import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[1]
PCL = [sys.executable, "-m", "pcl"]


def unavailable(reason):
    """A user's machine may lack data or a server. CI may not."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def shared_data(name):
    path = CHECKOUT.parent / "shared" / "data" / name
    if not path.exists():
        unavailable(f"needs ../shared/data/{name}")
    return path


def run(*arguments, cwd=None, **environment):
    """The command, in a process of its own."""
    command = [*PCL, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=os.environ | environment)


def eventually(condition):
    deadline = time.monotonic() + 240
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.5)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def write_csv(path, rows, **dialect):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, **dialect).writerows(rows)
    return path
