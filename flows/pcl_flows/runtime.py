"""Set up Prefect for one command. Prefect reads its settings on import, so do this before importing it."""

import os
import secrets
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from filelock import FileLock, Timeout

from pcl.config.environment import export_from_files
from pcl.config.toml import read_toml
from pcl.formats.http.proxies import exempt_from_proxy
from pcl.records.errors import PclError
from pcl_flows.server import start_prefect_server

PROFILE = "client.toml"  # connection settings for the server of `pcl serve`, read by pcl and Prefect's CLI

_URL, _SECRET = "PREFECT_API_URL", "PREFECT_API_AUTH_STRING"
_NO_TELEMETRY = {
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
}


@contextmanager
def connect_to_prefect(home: Path, port: int | None = None) -> Iterator[str]:
    """Connect to the server in `PREFECT_API_URL`, or else start one. Yield its URL, without any password.

    With a `port`, the server that we start has a UI, and other commands find and use it. Without one, it is
    temporary. The user's own Prefect profile is not read.
    """
    folder = home / "prefect"
    _set_environment(folder)
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))  # so that runs are closed
    with ExitStack() as stack:
        if not os.environ.get(_URL):
            server = _use_temporary_server(folder) if port is None else _start_persistent_server(folder, port)
            os.environ |= stack.enter_context(server)
        parts = urlsplit(os.environ[_URL])
        url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        _check_connection(urlsplit(url).netloc or url)

        from prefect.events.worker import EventsWorker
        from prefect.logging.handlers import APILogWorker

        try:
            yield url
        finally:  # send queued logs and events before the server stops
            APILogWorker.drain_all(timeout=10)
            EventsWorker.drain_all(timeout=10)


def _set_environment(folder: Path) -> None:
    os.environ.pop("PREFECT_PROFILE", None)
    if not os.environ.get(_URL):
        # The user's settings could point our server at their own Prefect database.
        for name in [name for name in os.environ if name.startswith("PREFECT_")]:
            del os.environ[name]
        exempt_from_proxy("127.0.0.1")
    export_from_files([_SECRET, "PREFECT_API_KEY"])
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(exist_ok=True)
    os.environ |= _NO_TELEMETRY | {
        "PCL_HOME": str(folder.parent),
        "PREFECT_HOME": str(folder),
        "PREFECT_PROFILES_PATH": str(folder / "profiles.toml"),
        "DO_NOT_TRACK": "1",
        "PYTHONSAFEPATH": "1",  # child processes must not import from the working directory
        # A failure reaches the user as pcl's own message. The server's log of the run keeps the traceback.
        "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
        "PREFECT_INTERNAL_LOGGING_LEVEL": "CRITICAL",
    }


@contextmanager
def _use_temporary_server(folder: Path) -> Iterator[dict[str, str]]:
    """Yield the connection settings of a running `pcl serve`, or else of a server started for this block."""
    try:
        with FileLock(folder / "serve.lock", blocking=False):
            is_served = False
    except Timeout:
        is_served = (folder / PROFILE).exists()
    if is_served:
        yield _read_profile(folder)
        return
    secret, without_ui = _generate_secret(), {"PREFECT__SERVER_EPHEMERAL": "1", "PREFECT_UI_ENABLED": "0"}
    with start_prefect_server(folder, secret, 0, without_ui) as url:
        yield {_URL: url, _SECRET: secret}


@contextmanager
def _start_persistent_server(folder: Path, port: int) -> Iterator[dict[str, str]]:
    """Start the server of `pcl serve`. Save its connection settings for other commands, and yield them."""
    try:
        lock = FileLock(folder / "serve.lock").acquire(timeout=1)
    except Timeout as error:
        raise PclError(f"`pcl serve` is already running for {folder.parent}.") from error
    secret = _read_profile(folder)[_SECRET] if (folder / PROFILE).exists() else _generate_secret()
    ui_settings = {
        "PREFECT_UI_API_URL": "/api",
        "PREFECT_UI_STATIC_DIRECTORY": str(folder / "ui"),  # the default is inside Prefect's installation
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    }
    with lock, start_prefect_server(folder, secret, port, ui_settings) as url:
        profile = {_URL: url, _SECRET: secret, **_NO_TELEMETRY}
        settings = "".join(f'{name} = "{value}"\n' for name, value in profile.items())
        draft = folder / f"{PROFILE}.new"
        draft.touch(mode=0o600)
        draft.write_text(f'active = "pcl"\n[profiles.pcl]\n{settings}', encoding="utf-8")
        draft.replace(folder / PROFILE)
        yield profile


def _read_profile(folder: Path) -> dict[str, str]:
    return dict(read_toml(folder / PROFILE)["profiles"]["pcl"])


def _generate_secret() -> str:
    return f"pcl:{secrets.token_urlsafe()}"


def _check_connection(host: str) -> None:
    from prefect.client.orchestration import get_client

    try:
        with get_client(sync_client=True) as client:
            client.hello().raise_for_status()
    except Exception as error:
        raise PclError(
            f"The Prefect server at {host} can't be used ({type(error).__name__}). "
            "Check PREFECT_API_URL and its key, or unset it to run without one."
        ) from error
