"""Fill a home with a model, scored news and decisions, and record what it then holds.

build.py runs this file inside the source tree of an old release, so the imports have that release's names.
"""

import json
import os
import sys
from dataclasses import asdict
from pathlib import Path

from pcl.recipes import load_recipe
from pcl.services.score import score_paragraphs
from pcl.services.train import train

import pcl
from pcl.db import registry
from pcl.services.flags import list_paragraphs
from pcl.services.ingest import ingest
from pcl.services.labels import import_labels
from pcl.services.workspace import open_workspace
from tests import tiny
from tests.support import write_jsonl

assert Path(pcl.__file__).is_relative_to(Path.cwd()), "this must run the old release's code"
HAS_DESK = Path("pcl/web").exists()  # 0.1.0 had no review desk, screen or threshold goals


def add_champion(workspace):
    """Train and promote a model, or promote the one that was trained for the other database."""
    if not workspace.settings.models_folder.exists():
        encoder = tiny.make_encoder(Path("encoder").resolve())
        recipe = tiny.cascade_recipe(encoder) if HAS_DESK else "rounds = 4\n" + tiny.member_table(encoder)
        Path("tiny.toml").write_text(recipe)
        train(workspace, load_recipe("tiny.toml"))
    [manifest] = workspace.settings.models_folder.glob("*/manifest.json")
    with workspace.db.write() as connection:
        if not registry.versions(connection):
            registry.register(connection, manifest.parent.name, "tiny")
        registry.promote(connection, manifest.parent.name, "the first version")


def set_goal(workspace):
    from pcl.services.thresholds import adopt, outlook

    from pcl.records import Goal

    adopt(workspace, outlook(workspace, Goal("recall", 0.9)))


def use_desk(workspace):
    from pcl.services.accounts import add_account, new_token
    from pcl.services.decisions import Decision, decide, list_decisions, undo

    add_account(workspace, "ana", "a long password")
    decide(workspace, "ana", Decision(1, "confirmed", ["compassion"], "Reworded."))
    decide(workspace, "ben", Decision(1, "dismissed"))
    decide(workspace, "ana", Decision(2, "dismissed"))
    decide(workspace, "ana", Decision(3, "unsure"))
    undo(workspace, "ana", decide(workspace, "ana", Decision(4, "confirmed")).decision["decision_id"])
    return {"decisions": list(list_decisions(workspace)), "token": new_token(workspace, "ana")}


texts = [label.text for label in tiny.make_labels(30, seed=7)]
news = [
    {"text": text, "url": f"https://news.example/{n // 3}", "source": "Café", "published_at": "2026-03-01"}
    for n, text in enumerate(texts)
]
with open_workspace() as workspace:
    labels = tiny.explained_rows(400) if HAS_DESK else tiny.label_rows()
    import_labels(workspace, [write_jsonl(Path("labels.jsonl"), labels)])
    add_champion(workspace)
    if HAS_DESK:
        set_goal(workspace)
    ingest(workspace, [write_jsonl(Path("news.jsonl"), news)])
    score_paragraphs(workspace)
    record = use_desk(workspace) if HAS_DESK else {"decisions": []}
    record["paragraphs"] = list(list_paragraphs(workspace))
    with workspace.db.read() as connection:
        rows = connection.exec_driver_sql("SELECT key, split, text, grade FROM labels")
        record["labels"] = [row._asdict() for row in rows]

model = pcl.load_champion(os.environ["PCL_HOME"])
scores = dict(zip(texts, map(asdict, model.score(texts)), strict=True))
record |= {"version": model.version, "threshold": model.threshold, "scores": scores}
Path(sys.argv[1]).write_text(json.dumps(record, default=str))
