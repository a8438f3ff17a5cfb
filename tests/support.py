"""Small helpers that tests of every layer use."""

import csv
import json
import os
import socket
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[1]


def unavailable(reason):
    """A user's machine may lack data or a server. CI may not."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def shared_data(name):
    path = CHECKOUT.parent / "shared" / "data" / name
    if not path.exists():
        unavailable(f"needs ../shared/data/{name}")
    return path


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
