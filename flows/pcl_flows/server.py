"""Run a Prefect server on loopback, in a child process that exits with its parent, even after a kill."""

import asyncio
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import httpx

from pcl.records.errors import ConfigurationError, PclError

if TYPE_CHECKING:
    import uvicorn

KEEP_RUNS_DAYS = 30


@contextmanager
def start_prefect_server(folder: Path, secret: str, port: int, extra: Mapping[str, str]) -> Iterator[str]:
    """Start the server and yield the URL of its API. Port 0 picks a free port."""
    environment = os.environ | {
        "PREFECT_SERVER_API_AUTH_STRING": secret,
        "PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{folder / 'prefect.db'}",
        "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": "http://127.0.0.1",
        # A restart would lose leases kept in memory, and their concurrency slots would never be freed.
        "PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE": "prefect.server.concurrency.lease_storage.filesystem",
        # By default Prefect deletes only its old events, and keeps every run with its logs and artifacts.
        "PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED": "events,flow_runs",
        "PREFECT_SERVER_SERVICES_DB_VACUUM_RETENTION_PERIOD": str(KEEP_RUNS_DAYS * 24 * 3600),
        **extra,
    }
    log = folder / "server.log"
    with (
        log.open("w") as errors,
        # In its own session it does not receive Ctrl-C, so a flow can still report that it was stopped.
        subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(port)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            env=environment,
            text=True,
            start_new_session=True,
        ) as process,
    ):
        assert process.stdin
        assert process.stdout
        try:
            if not (answer := process.stdout.readline().strip()).isdigit():
                raise ConfigurationError(
                    f"Prefect's server can't listen on port {port}: {answer}. Choose another --prefect-port."
                )
            url = f"http://127.0.0.1:{answer}/api"
            try:
                httpx.get(f"{url}/health", timeout=180, trust_env=False).raise_for_status()
            except httpx.HTTPError as error:
                raise PclError(f"Prefect's server did not start. {log} says why.") from error
            yield url
        finally:
            process.stdin.close()
            try:
                process.wait(10)
            except subprocess.TimeoutExpired:
                process.kill()


def _serve(port: int) -> None:
    """Print the port that was bound, or why binding failed. Then serve until the parent closes our stdin."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        print(os.strerror(error.errno or 0))
        return
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(listener.getsockname()[1], flush=True)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app(final=True)
    config = uvicorn.Config(app, log_level="error", lifespan="on", timeout_graceful_shutdown=3)
    server = uvicorn.Server(config)

    def stop_when_parent_exits() -> None:
        os.read(sys.stdin.fileno(), 1)
        server.should_exit = True

    threading.Thread(target=stop_when_parent_exits, daemon=True).start()
    asyncio.run(_run_server(server, listener))


async def _run_server(server: "uvicorn.Server", listener: socket.socket) -> None:
    """Serve. A temporary server starts by deleting old runs, since Prefect runs no service for that in it."""
    from prefect.server.database import provide_database_interface
    from prefect.server.services.db_vacuum import vacuum_old_flow_runs

    async def delete_old_runs() -> None:
        while not server.started:
            await asyncio.sleep(0.1)
        await vacuum_old_flow_runs(db=provide_database_interface())

    deletion = asyncio.create_task(delete_old_runs()) if os.environ.get("PREFECT__SERVER_EPHEMERAL") else None
    await server.serve([listener])
    if deletion:
        deletion.cancel()  # the next server continues it


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
