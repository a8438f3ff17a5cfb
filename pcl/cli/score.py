"""score, threshold and status."""

import json
import logging
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pcl.records import Goal

if TYPE_CHECKING:
    from pcl.services.status import Screening

log = logging.getLogger(__name__)

app = typer.Typer()


@app.command()
def score(
    exhaustive: Annotated[
        bool, typer.Option("--exhaustive", help="Pass over the screen, and take up what it has cleared.")
    ] = False,
    rescore: Annotated[bool, typer.Option("--rescore", help="Score every paragraph again.")] = False,
) -> None:
    """Score the paragraphs that have no score yet, with the champion."""
    from pcl.services.score import score_paragraphs
    from pcl.services.workspace import open_workspace

    with open_workspace() as workspace:
        print(f"Paragraphs: {score_paragraphs(workspace, rescore=rescore, exhaustive=exhaustive)}.")


def _goal(help: str, metavar: str = "X", most: float = 1) -> Any:
    def in_range(value: float | None) -> float | None:
        if value is not None and not 0 < value <= most:
            raise typer.BadParameter(f"it must be above 0 and at most {most:,}")
        return value

    return typer.Option(metavar=metavar, callback=in_range, help=help)


@app.command()
def threshold(
    precision: Annotated[float | None, _goal("At least this share of flags should be right.")] = None,
    recall: Annotated[float | None, _goal("At least this share of cases should be caught.")] = None,
    flags_a_day: Annotated[float | None, _goal("About this many flags a day.", "N", 10**9)] = None,
    best_f1: Annotated[bool, typer.Option("--best-f1", help="Go back to the default balance.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what to expect, and change nothing.")
    ] = False,
) -> None:
    """Show the champion's threshold, or set it by a goal."""
    goals = [Goal()] * best_f1
    goals += [Goal("precision", precision)] if precision else []
    goals += [Goal("recall", recall)] if recall else []
    goals += [Goal("flags-a-day", flags_a_day)] if flags_a_day else []
    if len(goals) > 1:
        raise typer.BadParameter("give one goal: a threshold can aim at only one")

    from pcl.services.score import set_goal
    from pcl.services.thresholds import outlook
    from pcl.services.workspace import open_workspace

    with open_workspace() as workspace:
        if goals and not dry_run:
            expected = set_goal(workspace, *goals)
            log.info("The threshold is set, and this model's stored flags follow it.")
        else:
            expected = outlook(workspace, goals[0] if goals else None)
    volume = expected.flags_a_day
    _write_pairs(
        {
            "Goal": expected.goal,
            "Threshold": expected.threshold,
            "Expected precision": expected.precision,
            "Expected recall": expected.recall,
            "Expected flags a day": "unknown until news is scored" if volume is None else f"{volume:,.1f}",
        }
    )


@app.command()
def status(as_json: Annotated[bool, typer.Option("--json", help="For programs.")] = False) -> None:
    """The champion, the backlog, and how many flags the screen is missing."""
    from pcl.services.status import status
    from pcl.services.workspace import open_workspace

    with open_workspace() as workspace:
        found = status(workspace)
    if as_json:
        print(json.dumps(asdict(found), indent=2))
        return
    _write_pairs(
        {
            "Champion": found.champion or "none yet: `pcl train` makes one",
            "Threshold": found.threshold and f"{found.threshold:.3f}, for {found.goal}",
            "Paragraphs": f"{found.paragraphs:,}, of which {found.pending:,} wait for a score",
            "Flags": f"{found.flagged:,}",
            "Cleared by the screen": found.screen and f"{found.screen.cleared:,}",
            "Flags it is missing": found.screen and _misses(found.screen),
        }
    )


def _misses(screen: "Screening") -> str:
    if screen.missed is None:
        return "not enough data"
    low, high = screen.missed_interval
    checks = f"{screen.spot_checks_flagged:,} of {screen.spot_checks:,} spot checks were flagged"
    return f"about {screen.missed:,} ({low:,} to {high:,}), since {checks}"


def _write_pairs(pairs: dict[str, Any]) -> None:
    for name, value in pairs.items():
        if value is not None:
            print(f"{name:23}{f'{value:.3f}' if isinstance(value, float) else value}")
