"""The docs' examples run, and their references are whole."""

import re

import pytest

from pcl.recipes import load_recipe
from pcl.recipes.experiment import load_experiment
from pcl.recipes.schema import Bilstm, Cnn, Recipe, Roberta, ScreenOptions
from pcl.settings import Settings
from tests.support import CHECKOUT

PAGES = {path.name: path for path in (CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md")))}


def read(page):
    return PAGES[page].read_text(encoding="utf-8")


def example(page, language):
    return re.search(f"```{language}\n(.*?)```", read(page), re.DOTALL)[1]


def test_the_python_example(champion, capsys):
    exec(example("python.md", "python"))
    assert capsys.readouterr().out.startswith(f"{champion} True 0.")


def test_the_sql_example(workspace):
    with workspace.db.read() as connection:
        assert list(connection.exec_driver_sql(example("flags.md", "sql")).keys()) == ["source", "flags"]


def test_the_toml_examples(tmp_path):
    (file := tmp_path / "example.toml").write_text(example("training.md", "toml"))
    assert len(load_recipe(str(file)).members) == 7
    file.write_text(example("experiments.md", "toml"))
    assert len(load_experiment(str(file)).variants) == 5


def test_every_option_and_setting_is_documented():
    options = {
        name for model in (Recipe, Roberta, Cnn, Bilstm, ScreenOptions) for name in model.model_fields
    } - {"models"}
    assert [name for name in options if f"`{name}`" not in read("training.md")] == []
    assert [name for name in Settings.model_fields if f"`PCL_{name.upper()}`" not in read("running.md")] == []


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", read(page)):
        text = (PAGES[page].parent / (target or page)).read_text(encoding="utf-8", errors="replace")
        headings = re.findall(r"^#+ (.*)", text.lower(), re.MULTILINE)
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
