import numpy as np
import pytest
import torch
from torch import nn

from pcl.models.artifact.export import fill_head
from pcl.stats.calibration import Calibration


@pytest.mark.parametrize(
    "calibration",
    [
        Calibration(0.8, -0.7),
        Calibration(0.5, 1.0, knots=[2.0], lifts=[-3.0]),
        Calibration(0.1, -3.5, knots=[-5.8, -5.6, -5.0, -0.9, 3.0], lifts=[-6.0, -4.0, 0.0, 2.0, 6.0]),
    ],
)
@torch.no_grad()
def test_a_stock_head_gives_the_calibrated_probability(calibration):
    torch.manual_seed(0)
    head, inner, outer = nn.Linear(768, 8), nn.Linear(768, 768), nn.Linear(768, 1)
    fill_head(inner, outer, head, calibration)
    pooled = 8 * torch.randn(500, 768)
    expected = calibration(head(pooled)[:, 0].double().numpy())
    assert np.ptp(expected) > 0.9
    assert outer(inner(pooled).tanh()).sigmoid()[:, 0].numpy() == pytest.approx(expected, abs=1e-3)
