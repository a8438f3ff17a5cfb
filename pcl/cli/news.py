"""The commands `pcl run`, `pcl ingest` and `pcl enrich`."""

from enum import StrEnum
from functools import partial
from typing import Annotated, cast

import typer

from pcl.cli.flags import show_flags
from pcl.cli.options import Dates, Inputs, TextColumn, make_recipe_option, open_workspace, validate_inputs
from pcl.records.filters import Filters
from pcl.records.tags import SOURCES, Source

app = typer.Typer()

SourceName = StrEnum("SourceName", SOURCES)  # type: ignore[misc]


@app.command()
def run(
    inputs: Inputs = None,
    recipe: Annotated[
        str | None, make_recipe_option("If there is no model yet, train this recipe for one.")
    ] = None,
    text_column: TextColumn = None,
    dates: Dates = None,
) -> None:
    """Ingest news, score it, and show the top flags. The first run installs the bundled model."""
    inputs = validate_inputs(inputs)

    from pcl.config.recipes import load_recipe
    from pcl_flows.runtime import connect_to_prefect

    with open_workspace() as workspace:
        if recipe:
            load_recipe(recipe, workspace.settings.recipes_folder)  # fail before Prefect's slow start
        with connect_to_prefect(workspace.settings.home):
            from pcl_flows.news import start_run

            ingested = start_run(inputs, recipe, text_column, dates)
        if ingested.new or ingested.unchanged:
            show_flags(workspace, Filters(), 10)
    raise typer.Exit(bool(ingested.rejected))


@app.command()
def ingest(inputs: Inputs = None, text_column: TextColumn = None, dates: Dates = None) -> None:
    """Store news from tables, drafts, saved pages, feeds and URLs.

    Tables: .csv, .tsv, .xlsx, .parquet, .json, .jsonl. Drafts: .docx, .md, .txt. Pages: .html. Feeds and
    WordPress exports: .xml, .rss, .atom. Any of them may be gzipped.
    """
    inputs = validate_inputs(inputs)

    from pcl.services.ingest import ingest_news
    from pcl.services.runs import run_step

    with open_workspace() as workspace:
        work = partial(ingest_news.ingest, workspace, inputs, text_column, dates)
        ingested = run_step(workspace, "ingest", work)
    print(f"Paragraphs: {ingested}.")
    raise typer.Exit(bool(ingested.rejected))


@app.command()
def enrich(
    everything: Annotated[bool, typer.Option("--all", help="Tag all news and all labels.")] = False,
    source: Annotated[
        list[SourceName] | None, typer.Option(help="Use this source instead of the defaults. Repeatable.")
    ] = None,
    recipe: Annotated[str | None, make_recipe_option("Also tag what this recipe trains on.")] = None,
) -> None:
    """Tag flagged paragraphs with entities, sentiment and other knowledge, and any that the model needs."""
    from pcl.config.recipes import load_recipe
    from pcl.services.enrich import tag_stored
    from pcl.services.runs import run_step

    sources = [cast(Source, str(name)) for name in source or ()]
    with open_workspace() as workspace:
        loaded = load_recipe(recipe, workspace.settings.recipes_folder) if recipe else None
        work = partial(tag_stored.enrich, workspace, sources=sources, recipe=loaded, everything=everything)
        enriched = run_step(workspace, "enrich", work)
    print(f"Texts, counted once for each source: {enriched}.")
