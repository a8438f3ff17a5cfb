"""The `pcl export` commands."""

import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pcl.cli.flags import warn_of_no_match
from pcl.cli.options import AuthorFilter, KindFilter, Output, SectionFilter, open_workspace
from pcl.cli.output import Row, write_rows
from pcl.formats.writers.sheets import Format
from pcl.records.filters import Filters

if TYPE_CHECKING:
    from pcl.services.workspace import Workspace

app = typer.Typer(help="Write stored data as CSV, xlsx or JSON Lines.", no_args_is_help=True)

ExportFormat = Annotated[
    Format | None, typer.Option("--format", help="Default: from the extension of --output, or csv.")
]

_FORMATS: dict[str, Format] = {".jsonl": "jsonl", ".ndjson": "jsonl", ".xlsx": "xlsx"}


@app.command()
def paragraphs(
    kind: KindFilter = None,
    author: AuthorFilter = None,
    section: SectionFilter = None,
    form: ExportFormat = None,
    output: Output = None,
) -> None:
    """Export every current paragraph with its latest score (the view scored_paragraphs)."""
    from pcl.services.flags.listing import COLUMNS, list_paragraphs

    filters = Filters(kind=kind, author=author, section=section)
    _export_rows(partial(list_paragraphs, filters=filters), COLUMNS, form, output, filters)


@app.command()
def flags(
    kind: KindFilter = None,
    author: AuthorFilter = None,
    section: SectionFilter = None,
    form: ExportFormat = None,
    output: Output = None,
) -> None:
    """Export every flag with its review status, the most probable first (the view flagged_paragraphs)."""
    from pcl.services.flags.listing import COLUMNS, list_flags

    filters = Filters(kind=kind, author=author, section=section)
    _export_rows(partial(list_flags, filters=filters), COLUMNS, form, output, filters)


@app.command()
def decisions(
    kind: KindFilter = None,
    author: AuthorFilter = None,
    section: SectionFilter = None,
    form: ExportFormat = None,
    output: Output = None,
) -> None:
    """Export the full log of moderators' decisions, oldest first (the view decisions)."""
    from pcl.services.review.decisions import COLUMNS, list_decisions

    filters = Filters(kind=kind, author=author, section=section)
    _export_rows(partial(list_decisions, filters=filters), COLUMNS, form, output, filters)


@app.command()
def audit(form: ExportFormat = None, output: Output = None) -> None:
    """Export the blind audit's random draws, with their weights and moderators' answers."""
    from pcl.services.review.decisions import DRAW_COLUMNS, list_draws

    _export_rows(list_draws, DRAW_COLUMNS, form, output)


@app.command()
def rejected(form: ExportFormat = None, output: Output = None) -> None:
    """Export the input rows that were rejected, with file, line and reason."""
    from pcl.services.flags.listing import REJECTED_COLUMNS, list_rejected

    _export_rows(list_rejected, REJECTED_COLUMNS, form, output)


def _export_rows(
    rows: Callable[["Workspace"], Iterable[Row]],
    columns: Sequence[str],
    form: Format | None,
    output: Path | None,
    filters: Filters | None = None,
) -> None:
    if form == "xlsx" and output is None and sys.stdout.isatty():
        raise typer.BadParameter("an xlsx file can't go to a terminal; name one", param_hint="--output")
    form = form or _FORMATS.get(output.suffix.lower() if output else "", "csv")
    with open_workspace() as workspace:
        write_rows(rows(workspace), columns, form, output)
        if filters:
            warn_of_no_match(workspace, filters)
