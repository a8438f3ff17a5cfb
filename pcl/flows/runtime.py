"""Setting Prefect up for one command. It reads its settings on import, so this comes first."""

import os
import secrets
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from pcl.errors import PclError, first_line


@contextmanager
def prefect_runtime(home: Path) -> Iterator[None]:
    """The server that `PREFECT_API_URL` names, or else a temporary one. The user's profile is not read."""
    url = os.environ.get("PREFECT_API_URL")
    _set_environment(home / "prefect", own_server=not url)
    # Unwinding stops the temporary server, which would otherwise outlive the command.
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))

    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    with _named_server(url) if url else _temporary_server():
        try:
            yield
        finally:  # while the server is still there to take them
            APILogWorker.drain_all(timeout=10)
            EventsWorker.drain_all(timeout=10)


def _set_environment(folder: Path, *, own_server: bool) -> None:
    os.environ.pop("PREFECT_PROFILE", None)
    if own_server:
        # The user's settings could point the temporary server at their own Prefect database.
        for name in [name for name in os.environ if name.startswith("PREFECT_")]:
            del os.environ[name]
        secret = f"pcl:{secrets.token_urlsafe()}"
        bypassed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
        os.environ |= {
            "PREFECT_SERVER_API_AUTH_STRING": secret,
            "PREFECT_API_AUTH_STRING": secret,
            "PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{folder / 'prefect.db'}",
            "PYTHONSAFEPATH": "1",  # the server must not import from the working folder
            "no_proxy": f"{bypassed},127.0.0.1" if bypassed else "127.0.0.1",
        }
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(exist_ok=True)
    os.environ |= {
        "PREFECT_HOME": str(folder),
        "PREFECT_PROFILES_PATH": str(folder / "profiles.toml"),
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
        "DO_NOT_TRACK": "1",
        # A failure reaches the user as pcl's own message. The server's log of the run keeps the traceback.
        "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
        "PREFECT_INTERNAL_LOGGING_LEVEL": "CRITICAL",
    }


@contextmanager
def _temporary_server() -> Iterator[None]:
    from prefect.server.api.server import SubprocessASGIServer
    from prefect.settings import PREFECT_API_URL, temporary_settings

    server = SubprocessASGIServer()
    try:
        try:
            with _interrupts_held():
                server.start(timeout=180)
        except RuntimeError as error:
            raise PclError(f"Prefect's temporary server did not start: {first_line(error)}") from error
        with temporary_settings({PREFECT_API_URL: server.api_url}):
            yield
    finally:
        server.stop()


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """A process started meanwhile stays deaf to Ctrl-C.

    Ctrl-C reaches the whole process group. If it ended the server, the flow would retry for minutes to
    report that it had stopped.
    """
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def _named_server(url: str) -> Iterator[None]:
    from prefect.client.orchestration import get_client

    try:
        with get_client(sync_client=True) as client:
            client.hello().raise_for_status()
    except Exception as error:
        raise PclError(
            f"The Prefect server at {urlsplit(url).netloc.rpartition('@')[2] or url} can't be used "
            f"({type(error).__name__}). Check PREFECT_API_URL and its key, or unset it to run without one."
        ) from error
    yield
