"""pcl export."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from pcl.cli.options import Output
from pcl.cli.output import write_rows

app = typer.Typer(help="Write stored data as CSV or JSON Lines.", no_args_is_help=True)

ExportFormat = Annotated[
    Literal["csv", "jsonl"] | None, typer.Option("--format", help="Default: as --output ends, else csv.")
]


@app.command()
def paragraphs(form: ExportFormat = None, output: Output = None) -> None:
    """Every current paragraph with its latest score: the view scored_paragraphs."""
    from pcl.services.flags import COLUMNS, list_paragraphs
    from pcl.services.workspace import open_workspace

    with open_workspace() as workspace:
        write_rows(list_paragraphs(workspace), COLUMNS, form or _format_of(output), output)


@app.command()
def rejected(form: ExportFormat = None, output: Output = None) -> None:
    """The rows that were kept aside, with file, line and reason."""
    from pcl.services.flags import REJECTED_COLUMNS, list_rejected
    from pcl.services.workspace import open_workspace

    with open_workspace() as workspace:
        write_rows(list_rejected(workspace), REJECTED_COLUMNS, form or _format_of(output), output)


def _format_of(output: Path | None) -> str:
    return "jsonl" if output and output.suffix.lower() in (".jsonl", ".ndjson") else "csv"
