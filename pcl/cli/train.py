"""train and retrain."""

import typer

from pcl.cli.options import RecipeName, Seed

app = typer.Typer()


@app.command()
def train(recipe: RecipeName = "default", seed: Seed = None) -> None:
    """Train a version. The first becomes champion; later ones face the gate."""
    from pcl.recipes import load_recipe
    from pcl.services.workspace import open_workspace

    with open_workspace() as workspace:
        loaded = load_recipe(recipe, workspace.settings.recipes_folder, seed)

        from pcl.services import gate, train

        print(gate.face_gate(workspace, train.train(workspace, loaded)))


@app.command()
def retrain(recipe: RecipeName = "default", seed: Seed = None) -> None:
    """Train a version as a Prefect flow, with one task for each member."""
    from pcl.flows.runtime import prefect_runtime
    from pcl.settings import Settings

    with prefect_runtime(Settings.load().home):
        from pcl.flows.training import train_flow

        print(train_flow(recipe, seed))
