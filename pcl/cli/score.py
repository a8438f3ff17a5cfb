"""score."""

from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def score(
    rescore: Annotated[bool, typer.Option("--rescore", help="Score every paragraph again.")] = False,
) -> None:
    """Score the paragraphs that have no score yet, with the champion."""
    from pcl.services.score import score_paragraphs
    from pcl.services.workspace import open_workspace

    with open_workspace() as workspace:
        print(f"Paragraphs: {score_paragraphs(workspace, rescore=rescore)}.")
