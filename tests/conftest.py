import logging
import os
import shutil
import sys
from dataclasses import dataclass
from secrets import token_hex

import pytest
import sqlalchemy as sa
from hypothesis import HealthCheck, settings

from pcl.services.workspace import open_workspace
from tests import tiny
from tests.support import unavailable, write_jsonl

pytest_plugins = ["tests.flows.fixtures", "tests.knowledge.fixtures"]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


def pytest_configure():
    """No test may meet the user's own home, database or Prefect server."""
    for name in [name for name in os.environ if name.startswith(("PCL_", "PREFECT_"))]:
        if name != "PCL_TEST_POSTGRES_URL":
            del os.environ[name]
    os.environ |= {"PCL_DOWNLOAD_KNOWLEDGE": "false", "DO_NOT_TRACK": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # threads only slow tiny models down


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("PCL_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path, monkeypatch):
    """An empty database of each kind, named in the environment."""
    if request.param == "sqlite":
        url = f"sqlite:///{tmp_path / 'test.db'}"
    else:
        url = request.getfixturevalue("postgres_url")
    monkeypatch.setenv("PCL_DATABASE_URL", url)
    return url


@pytest.fixture
def postgres_url():
    if not (server := os.environ.get("PCL_TEST_POSTGRES_URL")):
        unavailable("needs a PostgreSQL server in PCL_TEST_POSTGRES_URL")
    name, engine = f"pcl_test_{token_hex(6)}", sa.create_engine(server, isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
        yield engine.url.set(database=name).render_as_string(hide_password=False)
        connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")
    engine.dispose()


@pytest.fixture
def workspace(database_url):
    with open_workspace() as opened:
        yield opened


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    return tiny.make_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture
def labelled(home, encoder, tmp_path):
    """A home with tiny recipes and 300 labels. Ask for `database_url` first to have them on each database."""
    from pcl.services.labels.datasets import import_labels

    tiny.write_recipes(home, encoder)
    with open_workspace() as opened:
        import_labels(opened, [write_jsonl(tmp_path / "labels.jsonl", tiny.label_rows())])
        yield opened


@pytest.fixture(scope="session")
def trained_folder(tmp_path_factory, encoder):
    from pcl.config.recipes import load_recipe
    from pcl.services.labels.datasets import import_labels
    from pcl.services.training.train import train_version

    folder = tmp_path_factory.mktemp("trained")
    tiny.write_recipes(folder, encoder)
    with open_workspace(folder) as opened:
        import_labels(opened, [write_jsonl(folder / "labels.jsonl", tiny.label_rows())])
        return folder / "models" / train_version(opened, load_recipe("default", folder / "recipes"))


@pytest.fixture
def champion(home, trained_folder):
    """The name of a tiny champion, trained once for all tests."""
    return _crown(home, trained_folder)


@pytest.fixture(scope="session")
def cascade_folder(tmp_path_factory, encoder):
    from pcl.config.recipes import load_recipe
    from pcl.services.labels.datasets import import_labels
    from pcl.services.training.train import train_version

    folder = tmp_path_factory.mktemp("cascade")
    (folder / "cascade.toml").write_text(tiny.cascade_recipe(encoder))
    with open_workspace(folder) as opened:
        import_labels(opened, [write_jsonl(folder / "labels.jsonl", tiny.explained_rows(400))])
        return folder / "models" / train_version(opened, load_recipe(str(folder / "cascade.toml")))


@pytest.fixture
def cascade(home, cascade_folder):
    """The name of a tiny champion with two members, reasons and a screen."""
    return _crown(home, cascade_folder)


@pytest.fixture
def bundled(home, cascade_folder):
    """The folder of a tiny model that stands in for the bundled one. It is not installed yet."""
    return tiny.write_bundle(cascade_folder, home / "bundled")


def _crown(home, folder):
    from pcl.db import registry

    shutil.copytree(folder, home / "models" / folder.name)
    with open_workspace() as opened, opened.db.write() as connection:
        registry.register_version(connection, folder.name, "default")
        registry.add_promotion(connection, folder.name, "for the test")
    return folder.name


@dataclass
class Result:
    code: int
    out: str
    err: str


@pytest.fixture
def pcl(monkeypatch, capsys):
    """Runs the command in this process."""
    from pcl.cli import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["pcl", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        return Result(int(stop.value.code or 0), *capsys.readouterr())

    yield run
    log = logging.getLogger("pcl")
    log.handlers, log.propagate = [], True
    log.setLevel(logging.NOTSET)
