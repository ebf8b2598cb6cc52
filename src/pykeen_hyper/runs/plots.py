"""The report's plots, as SVG in which labels are text."""

import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "report",
    "text.parse_math": False,
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
}
_BLUE = "#2457a6"
_NAMED = 40


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")  # the browser draws the text
        yield


def _svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return text.getvalue()[text.getvalue().index("<svg") :]


def learning_curves(history: Mapping[str, Any]) -> str:
    curves = {"Training loss": list(enumerate(history["loss"], start=1))}
    if history["validation"]:
        curves[f"Validation {history['validation_metric']}".replace("mrr", "MRR")] = history["validation"]
    with _styled():
        figure = Figure((9, 2.8), layout="constrained")
        for axes, (title, points) in zip(
            figure.subplots(1, len(curves), squeeze=False)[0], curves.items(), strict=True
        ):
            axes.plot(*zip(*points, strict=True), color=_BLUE, marker="." if len(points) < 60 else None)
            axes.set(title=title, xlabel="Epoch")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        return _svg(figure)


def reliability(probabilities: np.ndarray, right: np.ndarray) -> str:
    """How often answers are right against the probability that they were given, in bins of at least ten answers."""
    bins = np.digitize(probabilities, [0.02, 0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.75, 0.9])
    parts = [bins == number for number in np.flatnonzero(np.bincount(bins) >= 10)]
    given, seen = ([values[part].mean() for part in parts] for values in (probabilities, right))
    errors = [2 * np.sqrt(share * (1 - share) / part.sum()) for share, part in zip(seen, parts, strict=True)]
    with _styled():
        figure = Figure((4, 3.6), layout="constrained")
        axes = figure.subplots()
        axes.plot((0, 1), (0, 1), color="#9aa1ad", linestyle="--", linewidth=1)
        axes.errorbar(given, seen, errors, color=_BLUE, marker="o", markersize=4, linewidth=1)
        axes.set(xlabel="Probability given", ylabel="Share that was right", xlim=(0, 1), ylim=(0, 1.02))
        return _svg(figure)


def _flatten(vectors: np.ndarray) -> np.ndarray:
    from sklearn.manifold import TSNE

    if len(vectors) < 8 or vectors.shape[1] < 2:
        left, scales, _ = np.linalg.svd(vectors - vectors.mean(0), full_matrices=False)
        return np.pad(left * scales, ((0, 0), (0, 2)))[:, :2]
    return TSNE(perplexity=min(15, len(vectors) / 4), random_state=0, max_iter=500).fit_transform(vectors)


def relation_map(vectors: np.ndarray, labels: Sequence[str], clusters: np.ndarray) -> str:
    """Relations in a plane, each joined to the middle of its cluster. The first are named, where there is room."""
    points = _flatten(vectors)
    points = (points - points.min(0)) / np.ptp(points, axis=0).clip(1e-9)
    colours = matplotlib.colormaps["tab20"](clusters * 7 % 20)
    with _styled():
        figure = Figure((9, 6))
        axes = figure.add_axes((0, 0, 1, 1), xlim=(-0.04, 1.04), ylim=(-0.04, 1.06))
        axes.set_axis_off()
        for point, cluster, colour in zip(points, clusters, colours, strict=True):
            axes.plot(*np.stack([point, points[clusters == cluster].mean(0)]).T, color=colour, linewidth=0.6, alpha=0.5)
        axes.scatter(points[:, 0], points[:, 1], color=colours, s=24, zorder=3)
        taken: list[tuple[float, float, float]] = []
        for (x, y), label in zip(points, labels, strict=True):
            text = label if len(label) <= 32 else f"…{label[-31:]}"
            width = 0.0075 * len(text)
            left = min(max(x - width / 2, -0.03), 1.03 - width)
            if len(taken) < _NAMED and all(
                abs(y - top) > 0.03 or left > stop or left + width < start for start, stop, top in taken
            ):
                axes.text(left, y + 0.012, text, fontsize=8, zorder=4)
                taken.append((left, left + width, y))
        return _svg(figure)
