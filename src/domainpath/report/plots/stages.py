"""Plots of the fitted state of a method's stages."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from domainpath.report.plots.canvas import add_outside_legend, create_panels, get_color
from domainpath.utils.pca import decompose_scatter_randomized
from domainpath.utils.types import Array

UNLABELLED_COLOR = (0.8, 0.8, 0.8, 1)


def plot_series(x_label: str, quantities: dict[str, dict[str, Array]], start: int = 0) -> Figure:
    """Plot sequences against their index, in a panel for each quantity.

    Parameters
    ----------
    x_label : str
    quantities : dict
        ``quantities[y_label][line_label]`` is a sequence of values.
    start : int
        The x value of each first element.

    Returns
    -------
    Figure
    """
    figure, panels = create_panels([""] * len(quantities), size=(4.4 + 1.8 / len(quantities), 3.2))
    for axes, (y_label, lines) in zip(panels, quantities.items(), strict=True):
        for index, (label, values) in enumerate(lines.items()):
            style = ".-" if len(values) < 60 else "-"
            axes.plot(start + np.arange(len(values)), values, style, color=get_color(index), label=label)
        axes.set(xlabel=x_label, ylabel=y_label)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    add_outside_legend(panels[-1])
    return figure


def _project_to_plane(X: Array) -> Array:
    """Project rows on their first two principal axes; a missing axis gives zeros."""
    X = X - X.mean(axis=0)
    axes = decompose_scatter_randomized(X, 2, np.random.default_rng(0))[1]
    return X @ np.pad(axes, [(0, 0), (0, 2 - axes.shape[1])])


def plot_embeddings(
    spaces: dict[str, tuple[Array, Array]], source_classes: Array, target_classes: Array
) -> Figure:
    """Scatter both domains on their first two principal axes, by domain above and by class below.

    Parameters
    ----------
    spaces : dict of str to (source rows, target rows)
        By title; the same samples in each.
    source_classes, target_classes : arrays of int
        Class codes, negative for no label.

    Returns
    -------
    Figure
    """
    figure, panels = create_panels([*spaces, *[""] * len(spaces)], len(spaces), (2.9, 2.7))
    domains = ("source", ".", source_classes), ("target", "x", target_classes)
    for upper, lower, (source, target) in zip(panels, panels[len(spaces) :], spaces.values(), strict=False):
        points = np.split(_project_to_plane(np.concatenate([source, target])), [len(source)])
        for index, (name, marker, classes) in enumerate(domains):
            style: dict[str, Any] = {"marker": marker, "s": 14, "linewidths": 0.7}
            x, y = points[index].T
            upper.scatter(x, y, color=get_color(index), label=name, **style)
            colors = np.array([get_color(code) if code >= 0 else UNLABELLED_COLOR for code in classes])
            lower.scatter(x, y, c=colors, **style)
        for axes in (upper, lower):
            axes.set(xticks=[], yticks=[])
    panels[0].legend()
    return figure


def plot_distance_histograms(distances: dict[str, Array], is_same_class: Array) -> Figure:
    """Plot the distributions of distances within and between classes.

    Parameters
    ----------
    distances : dict of str to array of shape (n_queries, n_gallery)
        By title.
    is_same_class : bool array of shape (n_queries, n_gallery)

    Returns
    -------
    Figure
    """
    figure, panels = create_panels(distances, size=(3.2, 2.6))
    for axes, values in zip(panels, distances.values(), strict=True):
        edges = np.histogram_bin_edges(values, 40)
        for mask, label in ((is_same_class, "same class"), (~is_same_class, "different class")):
            fractions = np.histogram(values[mask], edges)[0] / max(mask.sum(), 1)
            axes.stairs(fractions, edges, fill=True, alpha=0.5, label=label)
        axes.set(xlabel="squared distance", yticks=[])
    panels[0].legend()
    return figure
