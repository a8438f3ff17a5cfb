"""What commands leave in files and send to terminals."""

import csv
import io
import json
import os
import subprocess
import sys

import pytest

from pcl.services.workspace import open_workspace
from tests.newsroom import deliver, flags, scored

resource = pytest.importorskip("resource", reason="needs POSIX")

TEXT = "Pity \x1b[2Jthese\x9b1m poor\x07 \u202esouls."
SHOWN = "Pity \ufffd[2Jthese\ufffd1m poor\ufffd \ufffdsouls."


def run(*arguments, **options):
    # -B: under a limit on file size, Python would cache truncated bytecode, and break later imports.
    return subprocess.run([sys.executable, "-B", "-m", "pcl", *map(str, arguments)], text=True, **options)


def limit_file_size():
    """Make writes fail as on a full disk. SQLite's shared memory file still fits."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


@pytest.mark.parametrize("form", ["csv", "jsonl", "xlsx"])
def test_an_export_to_a_full_disk_leaves_the_old_file(folder, form):
    with open_workspace() as workspace:
        flags(workspace, 300)
    (old := folder / f"flags.{form}").write_text("Last week.")
    result = run("export", "flags", "-o", old, capture_output=True, preexec_fn=limit_file_size)
    [message] = result.stderr.splitlines()
    assert (result.returncode, message.startswith(f"Error: {old} can't be written")) == (1, True)
    assert [path.read_text() for path in folder.iterdir()] == ["Last week."]


@pytest.mark.parametrize("option", ["--report", "--semeval"])
def test_an_evaluation_that_cannot_be_stored_leaves_the_old_file(
    labelled, champion, pcl, folder, monkeypatch, option
):
    def refuse(descriptor):
        raise OSError(28, "No space left on device")

    (old := folder / "result").write_text("Last week.")
    monkeypatch.setattr(os, "fsync", refuse)
    result = pcl("evaluate", option, old)
    assert (result.code, "No space left on device. The old file is unchanged." in result.err) == (1, True)
    assert [path.read_text() for path in folder.iterdir()] == ["Last week."]


def test_an_export_keeps_links_and_permissions(pcl, folder):
    (private := folder / "private.csv").touch(0o600)
    (link := folder / "latest.csv").symlink_to(private)
    assert pcl("export", "rejected", "-o", link).code == 0
    assert (link.is_symlink(), private.stat().st_mode & 0o777) == (True, 0o600)
    assert private.read_text("utf-8-sig").startswith("file,line,")


def test_control_characters_reach_a_file_but_no_terminal_or_pipe(folder):
    with open_workspace() as workspace:
        deliver(workspace, [{"text": TEXT, "source": "\x1b[5mPost", "score": scored(0.9)}])

    def read_cells(output):
        [row] = csv.DictReader(io.StringIO(output.replace("\r", "")))
        return row["text"], row["source"]

    screen, terminal = os.openpty()
    run("flags", "--format", "csv", stdout=terminal, check=True)
    os.close(terminal)
    with os.fdopen(screen, "rb", buffering=0) as shown:
        assert read_cells(shown.read(4096).decode()) == (SHOWN, "\ufffd[5mPost")
    piped = run("export", "flags", "-o", "/dev/stdout", capture_output=True).stdout
    assert read_cells(piped) == (SHOWN, "\ufffd[5mPost")

    with (folder / "flags.csv").open("w+", encoding="utf-8") as file:
        run("flags", "--format", "csv", stdout=file, check=True)
        file.seek(0)
        assert read_cells(file.read()) == (TEXT, "\x1b[5mPost")
    line = run("flags", "--format", "jsonl", capture_output=True).stdout
    assert (line.strip().isprintable(), json.loads(line)["text"]) == (True, TEXT)
