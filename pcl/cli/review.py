"""review and users."""

import typer

app = typer.Typer()
