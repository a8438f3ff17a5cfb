"""`pcl run` as a user starts it, with real Prefect servers."""

import json
import os
import re
import signal
import subprocess
from datetime import UTC, datetime

import psutil
import pytest

from tests.formats.samples import rss
from tests.formats.site import Site
from tests.support import CHECKOUT, PCL, eventually, free_port, run, write_jsonl
from tests.tiny import PITY, PLAIN, member_table


def test_from_nothing_to_flags_quietly_and_apart_from_the_users_prefect(bundled, tmp_path, pcl):
    (theirs := tmp_path / "user" / ".prefect").mkdir(parents=True)
    profile = f'active = "work"\n[profiles.work]\nPREFECT_API_URL = "http://127.0.0.1:{free_port()}/api"\n'
    (theirs / "profiles.toml").write_text(profile)
    (tmp_path / "uvicorn.py").write_text("raise SystemExit('imported from the working folder')")

    result = run(
        "run",
        CHECKOUT / "examples/news",
        cwd=tmp_path,
        HOME=str(theirs.parent),
        PREFECT_PROFILE="work",
        PYTHONSAFEPATH="1",
    )
    assert result.returncode == 0, result.stderr
    assert "Installing the bundled model" in result.stderr
    assert result.stdout.startswith("Probability")
    ours = ("Paragraphs:", "Installing", "Scoring", "Can't tag", "These are")
    assert [line for line in result.stderr.splitlines() if line.strip() and not line.startswith(ours)] == []
    assert {file.name: file.read_text() for file in theirs.iterdir()} == {"profiles.toml": profile}
    rows = [json.loads(line) for line in pcl("export", "paragraphs", "--format", "jsonl").out.splitlines()]
    assert len(rows) == 67
    assert all(row["stage"] == "screen" or row["uncertainty"] > 0 for row in rows)


def test_a_named_server_sees_a_task_for_each_member(
    server, postgres_url, monkeypatch, request, encoder, tmp_path
):
    monkeypatch.setenv("PCL_DATABASE_URL", postgres_url)
    workspace = request.getfixturevalue("labelled")
    (workspace.settings.recipes_folder / "default.toml").write_text(
        member_table(encoder) + member_table(encoder, "cnn")
    )
    news = write_jsonl(tmp_path / "news.jsonl", [{"text": PITY}, {"text": PLAIN}, {"text": ""}])

    started = datetime.now(UTC).isoformat()
    result = run("run", news, "--recipe", "default", PREFECT_API_URL=str(server.base_url))
    assert result.returncode == 1, "one row was rejected"
    assert "Recipe default" in result.stderr
    assert (PITY in result.stdout, PLAIN in result.stdout) == (True, False)

    def completed_tasks():
        tasks = server.post("/task_runs/filter").json()
        return {task["name"] for task in tasks if task["state_type"] == "COMPLETED"}

    eventually(lambda: {"member-1", "member-2"} <= completed_tasks())
    flows = server.post("/flow_runs/filter", json={"flow_runs": {"start_time": {"after_": started}}})
    assert [flow["state_type"] for flow in flows.json()] == ["COMPLETED"] * 3
    assert "postgresql" not in flows.text


def test_the_secrets_of_an_address_stay_out_of_prefect(server, champion):
    with Site() as site:
        site.pages["/feed"] = rss(("https://example.org/a", PITY))
        address = site.url("/feed?token=opensesame", "me:hunter2@")
        result = run("run", address, PREFECT_API_URL=str(server.base_url))
    assert (result.returncode, PITY in result.stdout) == (0, True), result.stderr
    assert site.requests[0].path == "/feed?token=opensesame"
    seen = [server.post(f"/{kind}/filter").text for kind in ("flow_runs", "task_runs", "logs")]
    assert site.url("/feed#") in seen[0]
    assert not re.search("opensesame|hunter2", " ".join([*seen, result.stderr]))


def test_a_failing_flow_gives_one_message(server):
    result = run("retrain", PREFECT_API_URL=str(server.base_url))
    assert result.returncode == 1
    [message] = result.stderr.splitlines()
    assert message.startswith("Error: There are no labels")


def test_an_unreachable_server_is_named_without_its_password():
    address = f"127.0.0.1:{free_port()}"
    result = run(
        "retrain", PREFECT_API_URL=f"http://me:hunter2@{address}/api", PREFECT_CLIENT_MAX_RETRIES="0"
    )
    assert result.returncode == 1
    assert result.stderr.startswith(f"Error: The Prefect server at {address} can't be used")


@pytest.mark.parametrize(
    ("send", "number"), [(os.kill, signal.SIGTERM), (os.killpg, signal.SIGINT)], ids=["kill", "ctrl-c"]
)
def test_stopping_a_run_leaves_no_traceback_and_no_server(labelled, encoder, send, number):
    (labelled.settings.recipes_folder / "default.toml").write_text(
        member_table(encoder, extra="epochs = 999")
    )
    with subprocess.Popen(
        [*PCL, "retrain"],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # background jobs inherit it ignored
    ) as process:
        try:
            assert any(line.startswith("Training") for line in process.stderr)
            family = psutil.Process(process.pid).children(recursive=True)
            send(process.pid, number)
            assert "Traceback" not in process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert family
    assert not any(each.is_running() for each in family)
