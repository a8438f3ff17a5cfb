import traceback

import pytest

from pcl.config.settings import Settings
from pcl.records.errors import ConfigurationError


def test_the_environment_outranks_the_file(home, monkeypatch):
    home.mkdir()
    (home / "pcl.toml").write_text('\ufeffdevice = "cuda"\nentity_model = "mine"\n', encoding="utf-8")
    monkeypatch.setenv("PCL_DEVICE", "cpu")
    settings = Settings.load()
    assert (settings.device, settings.entity_model, settings.download_knowledge) == ("cpu", "mine", False)


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ('devise = "cpu"', "devise"),
        ('device = "gpu"', "device"),
        ("device = ", "not TOML"),
        ('home = "x"', "PCL_HOME"),
        ('timezone = "Mars"', "Europe/London"),
        ('[news]\nschedule = "often"', "news.schedule.*every 15 minutes"),
        ('[news]\nschedule = "0 0 3 * * *"', "news.schedule.*five fields"),
        ('[health]\nschedule = "every 0 days"', "health.schedule"),
    ],
)
def test_a_wrong_setting_is_named(home, content, named):
    home.mkdir()
    (home / "pcl.toml").write_text(content)
    with pytest.raises(ConfigurationError, match=named):
        Settings.load()


def test_a_wrong_setting_keeps_its_password_out_of_tracebacks(home):
    home.mkdir()
    (home / "pcl.toml").write_text('[news]\ninputs = "https://me:hunter2@example.org/feed"')
    with pytest.raises(ConfigurationError) as raised:
        Settings.load()
    assert "hunter2" not in "".join(traceback.format_exception(raised.value))


def test_secrets_come_from_files_as_editors_save_them(home, tmp_path, monkeypatch):
    home.mkdir()
    (home / "pcl.toml").write_text('[news]\nschedule = "off"\ninputs = ["old"]')
    secrets = {
        "DATABASE_URL": "postgresql://me:hunter2@db/pcl",
        "RAY_ADDRESS": "ray://hunter2",
        "ALERTS_WEBHOOK": "https://chat.example/hunter2",
        "NEWS_INPUTS": "inbox\r\n\r\nhttps://news.example/feed?token=hunter2",
    }
    for name, value in secrets.items():
        (tmp_path / name).write_text(f"\ufeff{value}\r\n", encoding="utf-8", newline="")
        monkeypatch.setenv(f"PCL_{name}_FILE", str(tmp_path / name))
    settings = Settings.load()
    assert [settings.database_url, settings.ray_address, settings.alerts.webhook] == [*secrets.values()][:3]
    assert (settings.news.schedule, settings.news.inputs) == ("off", tuple(secrets["NEWS_INPUTS"].split()))
    assert "hunter2" not in repr(settings)
    (tmp_path / "ALERTS_WEBHOOK").write_text("\n")
    assert Settings.load().alerts.webhook is None


@pytest.mark.parametrize(
    ("variables", "content", "named"),
    [
        ({"DATABASE_URL_FILE": "secret"}, b"\n", "is empty"),
        ({"DATABASE_URL_FILE": "secret"}, "hunter2".encode("utf-16"), "UTF-8"),
        ({"DATABASE_URL_FILE": "secret"}, "hunter2".encode("utf-16-le"), "UTF-8"),
        ({"DATABASE_URL_FILE": "postgresql://me:hunter2@db/pcl"}, b"", "No such file"),
        ({"DATABASE_URL_FILE": "secret", "DATABASE_URL": "hunter2"}, b"", "Both"),
        ({"ALERTS_WEBHOOK_FILE": "secret"}, b"chat.example/hunter2", "alerts.webhook.*https://"),
        ({"ALERTS_WEBHOOK": "https://me:hunter2/x@chat.example"}, b"", "alerts.webhook"),
    ],
)
def test_a_wrong_secret_is_named_and_never_shown(tmp_path, monkeypatch, variables, content, named):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "secret").write_bytes(content)
    for name, value in variables.items():
        monkeypatch.setenv(f"PCL_{name}", value)
    with pytest.raises(ConfigurationError, match=named) as raised:
        Settings.load()
    assert "hunter2" not in "".join(traceback.format_exception(raised.value))


def test_a_password_with_an_at_sign_is_not_taken_for_the_host(pcl, monkeypatch):
    monkeypatch.setenv("PCL_DATABASE_URL", "postgresql://me:a@127.0.0.1/hunter2@127.0.0.1/pcl")
    monkeypatch.setattr("sqlalchemy.create_engine", None)  # so that nothing can connect
    assert pcl("status").err == "Error: Write any @ in the password of PCL_DATABASE_URL as %40.\n"
