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
