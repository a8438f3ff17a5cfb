"""The training flow: freeze the labels, train each member in a task, and face the gate."""

from typing import Annotated, Any

from prefect import State, flow, get_run_logger
from pydantic import Field

from pcl.config.recipes import load_recipe
from pcl.services.runs import TRAINING, alone, recorded, retried
from pcl.services.training import gate, train
from pcl.services.training.resume import Job
from pcl.services.training.retraining import reason_to_skip
from pcl.services.versions.registry import manifest_of
from pcl.services.workspace import Workspace, open_workspace
from pcl_flows.fan_out import workers
from pcl_flows.reports import publish
from pcl_flows.steps import flow_workspace, skipped, step

_REPORT = "pcl-training"


@step()
def freeze_labels(recipe: str, seed: int | None) -> tuple[str, int]:
    """The job's name, and how many members it has."""
    with open_workspace() as workspace:
        job = Job.open(workspace, load_recipe(recipe, workspace.settings.recipes_folder, seed))
        return job.name, len(job.plan.recipe.members)


@step("member-{number}")
def train_member(job: str, number: int) -> None:
    with open_workspace() as workspace:
        train.train_member(workspace, Job.load(workspace, job), number)


@step()
def train_screen(job: str) -> None:
    with open_workspace() as workspace:
        train.train_screen(workspace, Job.load(workspace, job))


@step()
def face_gate(job: str) -> gate.Verdict:
    with open_workspace() as workspace:
        train.assemble(workspace, loaded := Job.load(workspace, job))
        verdict = gate.face_gate(workspace, loaded.version)
        _report(workspace, verdict)
        loaded.close(workspace)
        return verdict


@flow(name="pcl-train")
def train_flow(
    recipe: str | None = None,
    seed: Annotated[int, Field(ge=0, le=2**31)] | None = None,
    only_with_new_labels: bool = False,
) -> gate.Verdict | State[Any]:
    """Train a challenger, which becomes champion if it passes the gate.

    Args:
        recipe: A recipe's name. Without one, that of `[retraining]` in pcl.toml.
        seed: In place of the recipe's seed.
        only_with_new_labels: Skip the run if there are too few, as the schedule does.
    """
    with flow_workspace() as workspace, alone(workspace, TRAINING, wait=not only_with_new_labels) as is_alone:
        if not is_alone:
            return skipped("another training is under way")
        with recorded(workspace, "train") as ending:
            recipe = recipe or workspace.settings.retraining.recipe
            loaded = load_recipe(recipe, workspace.settings.recipes_folder, seed)
            if only_with_new_labels and (reason := retried(lambda: reason_to_skip(workspace, loaded))):
                ending.outcome, ending.summary = "skipped", reason
                publish(_REPORT, "Retraining was skipped", {"Reason": reason})
                return skipped(reason)
            job, members = freeze_labels(recipe, seed)
            with workers(workspace.settings, training=True) as pool:
                pool.run(train_member, [{"job": job, "number": number + 1} for number in range(members)])
                pool.run(train_screen, [{"job": job}])
                [verdict] = pool.run(face_gate, [{"job": job}])
            ending.summary = verdict
            get_run_logger().info(verdict)
            return verdict


def _report(workspace: Workspace, verdict: gate.Verdict) -> None:
    manifest = manifest_of(workspace, verdict.version)
    labels = sum(count for count in manifest.labels.values() if isinstance(count, int))
    lines = {
        "Recipe": f"{manifest.recipe.name}, with {len(manifest.members)} member(s) and {labels:,} labels",
        "Out of fold": "F1 {f1:.3f}, precision {precision:.3f}, recall {recall:.3f}".format(
            **manifest.validation
        ),
        **{
            name: f"{'Passed' if passed else 'Failed'}: {finding}" for name, passed, finding in verdict.checks
        },
    }
    title = f"Version {verdict.version} is champion" if verdict.promoted else "The champion stays"
    publish(_REPORT, title, lines, [str(verdict).replace("`", '"')])
