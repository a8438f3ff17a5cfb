"""pcl labels."""

from typing import Annotated, Literal

import typer

from pcl.cli.options import Paths, TextColumn

app = typer.Typer(help="Labelled data, to train on and to evaluate with.", no_args_is_help=True)


@app.command("import")
def import_(
    paths: Paths,
    text_column: TextColumn = None,
    scale: Annotated[
        Literal["auto", "binary", "graded"],
        typer.Option(help="Whether 1 means yes or a grade. auto: yes, unless the file has a higher grade."),
    ] = "auto",
) -> None:
    """Store a labelled table (CSV, TSV, Excel, Parquet or JSON), or the Don't Patronize Me folder."""
    from pcl.services.labels.datasets import describe_labels, import_labels
    from pcl.services.workspace import open_workspace

    with open_workspace() as workspace:
        imported = import_labels(workspace, paths, text_column, scale)
        print(f"Labels: {imported}.\n{describe_labels(workspace)}")
    raise typer.Exit(bool(imported.rejected))
