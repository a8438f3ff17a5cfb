"""pcl models."""

from typing import Annotated

import typer

from pcl.cli.options import Format, Version
from pcl.cli.output import write_rows

app = typer.Typer(help="The registered model versions.", no_args_is_help=True)


@app.command("list")
def list_(form: Format = "table") -> None:
    """All versions, oldest first."""
    from pcl.services.registry import list_versions
    from pcl.services.workspace import open_workspace

    with open_workspace() as workspace:
        write_rows(list_versions(workspace), ["version", "recipe", "created_at", "champion"], form)


@app.command()
def show(version: Version = None) -> None:
    """A version's manifest, as JSON."""
    from pcl.services.registry import manifest_of
    from pcl.services.workspace import open_workspace

    with open_workspace() as workspace:
        print(manifest_of(workspace, version).model_dump_json(indent=2))


@app.command()
def promote(version: Annotated[str, typer.Argument(help="A model version.")]) -> None:
    """Make a version champion, whatever the gate said."""
    from pcl.services import promotion
    from pcl.services.workspace import open_workspace

    with open_workspace() as workspace:
        promotion.promote(workspace, version, "promoted by hand")
    print(f"Version {version} is now champion. `pcl score --rescore` renews the stored scores.")
