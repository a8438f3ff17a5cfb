import os
import subprocess
import sys

import httpx
import pytest

from tests.support import Patient, eventually, free_port


@pytest.fixture(scope="session")
def server_home(tmp_path_factory):
    return tmp_path_factory.mktemp("prefect")


@pytest.fixture(scope="session")
def server(server_home):
    """A client of a Prefect server that pcl did not start."""
    port = free_port()
    environment = os.environ | {
        "PREFECT_HOME": str(server_home),
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    }
    command = [sys.executable, "-m", "prefect", "server", "start", "--host", "127.0.0.1", "--port", str(port)]

    def healthy():
        assert process.poll() is None
        try:
            return client.get("/health").is_success
        except httpx.TransportError:
            return False

    with (
        subprocess.Popen([*command, "--no-ui"], env=environment, stdout=subprocess.DEVNULL) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}/api", transport=Patient(), timeout=60) as client,
    ):
        try:
            eventually(healthy)
            yield client
        finally:
            process.terminate()
