"""`pcl deploy` with a process worker, and a Ray cluster of two workers, all on loopback."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from secrets import token_hex

import pytest

from pcl.services.flags.listing import list_paragraphs
from pcl.services.versions.registry import read_manifest
from pcl.services.workspace import open_workspace
from tests.formats.site import Site
from tests.support import eventually, free_port, kill_family, run, write_jsonl
from tests.tiny import PITY, make_labels, member_table


@pytest.fixture
def postgres(postgres_url, monkeypatch):
    monkeypatch.setenv("PCL_DATABASE_URL", postgres_url)


@pytest.fixture
def ray_address(postgres, monkeypatch):
    # Without clusters of several machines, Ray listens on loopback alone.
    for name in ("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "RAY_USAGE_STATS_ENABLED"):
        monkeypatch.setenv(name, "0")
    monkeypatch.setenv("RAY_worker_niceness", "0")  # or other tests would starve its workers
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", token_hex())
    port, ray = free_port(), Path(sys.executable).with_name("ray")
    with tempfile.TemporaryDirectory(prefix="ray") as folder:  # short, for its sockets
        options = f"--port {port} --num-cpus 2 --include-dashboard false --object-store-memory {10**8}"
        command = [ray, "start", "--head", "--block", "--node-ip-address", "127.0.0.1", "--temp-dir", folder]
        with subprocess.Popen([*command, *options.split()], stdout=subprocess.PIPE, text=True) as head:
            try:
                assert any("Ray runtime started" in line for line in head.stdout)
                yield f"127.0.0.1:{port}"
            finally:
                kill_family(head.pid)


def test_a_process_worker_runs_a_deployment(server, postgres, champion, home, tmp_path):
    (home / "pcl.toml").write_text('timezone = "Africa/Accra"\n[news]\nschedule = "off"')
    url = str(server.base_url).rstrip("/")
    # An earlier release gave training a concurrency limit.
    flow = server.post("/flows/", json={"name": "pcl-train"}).json()["id"]
    old = server.post("/deployments/", json={"name": "pools", "flow_id": flow, "concurrency_limit": 1}).json()
    assert old["global_concurrency_limit"]
    deployed = run("deploy", PREFECT_API_URL=url)
    assert deployed.returncode == 0, deployed.stderr
    found = {
        name: server.get(f"/deployments/name/pcl-{name}/pools").json() for name in ("news", "train", "health")
    }
    assert [each["work_pool_name"] for each in found.values()] == ["pcl-cpu", "pcl-gpu", "pcl-cpu"]
    has_lease = [each["global_concurrency_limit"] is not None for each in found.values()]
    assert has_lease == [True, False, True], "a lease that can't be renewed would kill a training"
    [weekly] = found["train"]["schedules"]
    assert (weekly["schedule"]["cron"], weekly["schedule"]["timezone"]) == ("0 3 * * sun", "Africa/Accra")
    assert weekly["parameters"] == {"only_with_new_labels": True}
    assert os.environ["PCL_DATABASE_URL"] not in str(found)

    (home / "inbox").mkdir()
    os.utime(write_jsonl(home / "inbox" / "wire.jsonl", [{"text": PITY}]), (0, 0))
    started = server.post(f"/deployments/{found['news']['id']}/create_flow_run", json={}).json()
    theirs = {
        "PREFECT_API_URL": url,
        "PREFECT_HOME": str(tmp_path / "worker"),
        "PCL_HOME": str(tmp_path / "other"),
    }
    command = [sys.executable, "-m", "prefect", "worker", "start", "--pool", "pcl-cpu", "--run-once"]
    subprocess.run(command, env=os.environ | theirs, cwd=tmp_path, check=True, timeout=240)
    assert server.get(f"/flow_runs/{started['id']}").json()["state_type"] == "COMPLETED"
    with open_workspace() as workspace:
        assert [row["flagged"] for row in list_paragraphs(workspace)] == [True]


def test_two_ray_workers_train_and_give_the_flags_of_one_process(
    server, ray_address, labelled, encoder, tmp_path, pcl
):
    (labelled.settings.recipes_folder / "default.toml").write_text(
        member_table(encoder, extra="epochs = 3\ngrid = { fold = [0, 1] }")
    )
    rows = [{"text": label.text} for label in make_labels(2000, seed=1)]
    cluster = {"PCL_RAY_ADDRESS": ray_address, "PCL_RAY_CPUS": "1", "PREFECT_API_URL": str(server.base_url)}
    result = run("run", write_jsonl(tmp_path / "news.jsonl", rows), "--recipe", "default", **cluster)
    assert result.returncode == 0, result.stderr
    assert len(read_manifest(labelled).members) == 2
    shared_out = list(list_paragraphs(labelled))
    assert f"Paragraphs: {len(shared_out):,} scored" in result.stderr, "none was scored twice"
    done = {"task_runs": {"name": {"any_": ["score-2"]}, "state": {"type": {"any_": ["COMPLETED"]}}}}
    eventually(lambda: server.post("/task_runs/filter", json=done).json())

    assert pcl("score", "--rescore").code == 0
    alone = list(list_paragraphs(labelled))
    assert [row["flagged"] for row in shared_out] == [row["flagged"] for row in alone]
    assert [row["probability"] for row in shared_out] == pytest.approx(
        [row["probability"] for row in alone], abs=0.02
    )


def test_deploy_needs_a_server_and_a_worker_needs_the_database(pcl, monkeypatch):
    assert "Set PREFECT_API_URL" in pcl("deploy").err
    assert pcl("deploy", "--cpu-pool", "a/b").code == 2
    monkeypatch.setenv("PCL_REQUIRE_POSTGRESQL", "True")
    assert "meant to share a PostgreSQL database" in pcl("score").err


def test_a_pool_that_prefect_cloud_refuses_is_a_message():
    refusal = '{"detail": "Your plan does not support hybrid or push work pools."}'
    with Site() as cloud:
        cloud.pages = {"/api/hello": '"hello"', "/api/work_pools/": lambda _: (403, {}, refusal)}
        result = run("deploy", PREFECT_API_URL=cloud.url("/api"))
    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    assert line.startswith("Error: Prefect refused the work pool pcl-cpu: Your plan does not support hybrid")
    assert "pcl serve" in line
