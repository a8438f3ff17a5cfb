import os
import sqlite3
import sys
from contextlib import closing

import pytest

from pcl.db import sqlite
from tests.support import write_jsonl
from tests.tiny import PITY, PLAIN


def test_an_old_sqlite_is_refused_with_a_remedy(pcl, home, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.34.1")
    result = pcl("flags")
    assert result.code == 1
    assert "needs SQLite 3.35 or newer, and this Python has 3.34.1" in result.err
    assert not (home / "pcl.db").exists()


@pytest.fixture
def mount(tmp_path, monkeypatch):
    """Returns a function that says which file system the home is on."""
    if sys.platform != "linux":
        pytest.skip("network file systems are detected only on Linux")
    monkeypatch.setattr(sqlite, "_MOUNTS", tmp_path / "mountinfo")
    device = tmp_path.stat().st_dev
    return lambda kind: (tmp_path / "mountinfo").write_text(
        "30 1 0:9999 / /mnt/other rw - nfs4 files:/other rw\n"
        f"31 1 {os.major(device)}:{os.minor(device)} / /our\\040home rw shared:1 - {kind} files:/home rw\n"
    )


def journal_mode(home):
    with closing(sqlite3.connect(home / "pcl.db")) as connection:
        return connection.execute("PRAGMA journal_mode").fetchone()[0]


@pytest.mark.parametrize(("kind", "mode"), [("ext4", "wal"), ("nfs4", "delete"), ("cifs", "delete")])
def test_a_new_database_uses_wal_only_on_a_local_disk(mount, pcl, home, kind, mode):
    mount(kind)
    pcl("flags")
    assert journal_mode(home) == mode


def test_a_home_that_is_already_on_nfs_leaves_wal_and_works(mount, champion, pcl, home, tmp_path):
    assert pcl("ingest", write_jsonl(tmp_path / "news.jsonl", [{"text": PITY}, {"text": PLAIN}])).code == 0
    assert journal_mode(home) == "wal"
    mount("nfs")
    assert pcl("score").code == 0
    assert journal_mode(home) == "delete"
    assert PITY in pcl("flags", "--format", "jsonl").out
