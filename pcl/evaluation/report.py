"""Render a model's holdout results as one self-contained HTML page."""

import base64
import io
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from sklearn.metrics import precision_recall_curve

from pcl.evaluation.metrics import compute_calibration_bins
from pcl.evaluation.predictions import Predictions

_INK, _ACCENT, _GUIDE = "#1f5f8b", "#c2410c", "#9ca3af"


def render_report(predictions: Predictions) -> str:
    loader = FileSystemLoader(Path(__file__).parent)
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    plots = {
        "Precision and recall": _plot_precision_recall(predictions),
        "Calibration": _plot_calibration(predictions),
        "F1 by ensemble size": _plot_f1_by_size(predictions),
    }
    return pages.get_template("report.html").render(
        predictions=predictions,
        metrics=predictions.metrics(),
        plots={title: _encode_as_data_url(axes) for title, axes in plots.items()},
    )


def _plot_precision_recall(predictions: Predictions) -> Axes:
    axes = _make_axes("Recall", "Precision")
    precision, recall, _ = precision_recall_curve(predictions.truth, predictions.probabilities)
    metrics = predictions.metrics()
    axes.plot(recall, precision, color=_INK, drawstyle="steps-post")
    axes.plot(metrics.recall, metrics.precision, "o", color=_ACCENT, label="at the threshold")
    axes.axhline(predictions.truth.mean(), color=_GUIDE, linestyle="--", label="chance")
    axes.legend(frameon=False)
    return axes


def _plot_calibration(predictions: Predictions) -> Axes:
    axes = _make_axes("Mean probability in a tenth of the paragraphs", "Share that is patronizing")
    bins = compute_calibration_bins(predictions.truth, predictions.probabilities)
    predicted, observed = zip(*bins, strict=True)
    axes.plot([0, 1], [0, 1], color=_GUIDE, linestyle="--", label="perfect")
    axes.plot(predicted, observed, "o-", color=_INK, clip_on=False)
    axes.legend(frameon=False)
    return axes


def _plot_f1_by_size(predictions: Predictions) -> Axes:
    axes = _make_axes("Members, best on validation first", "F1")
    size = len(predictions.f1_by_size)
    axes.plot(range(1, size + 1), predictions.f1_by_size, "o-", color=_INK)
    axes.set_xlim(0.5, size + 0.5)
    axes.set_ylim(max(0, min(predictions.f1_by_size) - 0.05), min(1.02, max(predictions.f1_by_size) + 0.05))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return axes


def _make_axes(x_label: str, y_label: str) -> Axes:
    axes = Figure(figsize=(4, 3.6), layout="constrained").subplots()
    axes.set(xlabel=x_label, ylabel=y_label, xlim=(0, 1), ylim=(0, 1.02))
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _encode_as_data_url(axes: Axes) -> str:
    image = io.BytesIO()
    figure = axes.get_figure(root=True)
    assert figure is not None
    figure.savefig(image, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
