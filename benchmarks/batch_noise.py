"""How far batching in mixed precision moves the champion's raw logit, beside the margin that guards flags."""

import numpy as np

from pcl.evaluation.calibration import pooled
from pcl.models.ensemble import CLOSE_CALL
from pcl.services.flags import list_paragraphs
from pcl.services.model import Model
from pcl.services.workspace import open_workspace

NEAREST = 100


def main() -> None:
    with open_workspace() as workspace:
        model = Model(workspace)
        scored = [row for row in list_paragraphs(workspace) if row["probability"] is not None]
        scored.sort(key=lambda row: abs(row["probability"] - model.threshold))
        documents = model.tagging.whole_documents([row["text"] for row in scored[:NEAREST]])
    ensemble = model.ensemble
    batched = pooled(ensemble.draws_on(ensemble.device, documents))
    exact = pooled(np.vstack([ensemble.draws_on(ensemble.device.exact(), [each]) for each in documents]))
    moves = np.abs(batched - exact)
    print(f"{len(moves)} paragraphs nearest the threshold, on {ensemble.device}:")
    print(f"mean {moves.mean():.4f}, largest {moves.max():.4f}, margin {CLOSE_CALL}")


if __name__ == "__main__":
    main()
