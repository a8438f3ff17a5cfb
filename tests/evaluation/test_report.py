import numpy as np

from pcl.evaluation.predictions import CommunityErrors, Predictions
from pcl.evaluation.report import render_report
from pcl.records import Label

LABELS = [
    Label("1", "1", "A <script>alert(1)</script> miss.", 4, "women"),
    Label("2", "2", "A hit on refugees.", 3),
    Label("3", "3", "A false flag on refugees and women.", 0),
    Label("4", "4", "A quiet one.", 1),
]
PREDICTIONS = Predictions("v1", LABELS, np.array([0.1, 0.9, 0.8, 0.2]), 0.5, [0.4, 0.5])


def test_errors_by_community():
    assert PREDICTIONS.errors_by_community() == [
        CommunityErrors("none", 0, 0, 0, 1),
        CommunityErrors("refugee", 1, 0, 1, 2),
        CommunityErrors("women", 1, 1, 1, 2),
    ]


def test_the_page_stands_alone_and_text_stays_text():
    page = render_report(PREDICTIONS)
    assert page.count('<img src="data:image/svg+xml') == 3
    assert "http" not in page.replace("http-equiv", "")
    assert "<script>" not in page
    assert page.index("A false flag") < page.index("The worst misses") < page.index("&lt;script&gt;")
    assert "A quiet one" not in page
