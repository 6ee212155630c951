"""Plots of accuracy and of domain shift."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from domainpath.evaluation.scores import ReliabilityCurve, compute_trial_deviation
from domainpath.report.plots.canvas import add_outside_legend, create_panels, get_color, truncate_label
from domainpath.utils.types import Array

MIN_BIN_COUNT = 10


def plot_by_pair(measures: dict[str, dict[str, dict[tuple[str, str], Array]]]) -> Figure:
    """Plot a bar for each method and pair, with the standard deviation over the trials.

    Parameters
    ----------
    measures : dict
        ``measures[title][method][pair]`` has a fraction for each trial. Each title gets a panel.

    Returns
    -------
    Figure
    """
    first_measure = next(iter(measures.values()))
    methods = list(first_measure)
    pairs = list(dict.fromkeys(pair for by_pair in first_measure.values() for pair in by_pair))
    size, bar_width = (min(13, 4.5 + len(pairs) * max(0.9, 0.18 * len(methods))), 3.2), 0.8 / len(methods)
    figure, panels = create_panels([""] * len(measures), 1 if size[0] > 6.5 else 2, size)
    for axes, (title, by_method) in zip(panels, measures.items(), strict=True):
        for method, by_pair in by_method.items():
            index = methods.index(method)
            x = np.array([pairs.index(pair) for pair in by_pair]) - 0.4 + (index + 0.5) * bar_width
            means = [100 * values.mean() for values in by_pair.values()]
            deviations = [100 * (compute_trial_deviation(values) or 0) for values in by_pair.values()]
            errors = deviations if any(deviations) else None
            axes.bar(x, means, bar_width, yerr=errors, color=get_color(index), label=method)
        axes.set_xticks(range(len(pairs)), ["\n→ ".join(map(truncate_label, pair)) for pair in pairs])
        is_crowded = len(pairs) * max(len(name) for pair in pairs for name in pair) > 90
        axes.tick_params("x", labelrotation=90 if is_crowded else 0)
        axes.set(ylabel=f"{title} (%)", ylim=(0, 100))
    add_outside_legend(panels[-1])
    return figure


def plot_learning_curves(curves: dict[str, dict[tuple[str, str], tuple[Array, Array]]]) -> Figure:
    """Plot accuracy against the number of labels, in a panel for each pair.

    Parameters
    ----------
    curves : dict
        ``curves[pair][method, strategy]`` has the label counts, and the mean accuracy at each.

    Returns
    -------
    Figure
    """
    figure, panels = create_panels(curves, 3, (3.6 + 2.6 / min(len(curves), 3), 3))
    methods = list(dict.fromkeys(method for lines in curves.values() for method, _ in lines))
    for axes, lines in zip(panels, curves.values(), strict=True):
        for (method, strategy), (label_counts, accuracy) in lines.items():
            style, color = ".--" if strategy == "random" else "o-", get_color(methods.index(method))
            axes.plot(label_counts, 100 * accuracy, style, color=color, label=f"{method}, {strategy}")
        axes.set(xlabel="labels given", ylabel="accuracy (%)")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    add_outside_legend(panels[:3][-1])
    return figure


def plot_against_quoted(tables: dict[str, tuple[Array, Array, Array]]) -> Figure:
    """Scatter our scores against the quoted ones.

    Parameters
    ----------
    tables : dict of str to (quoted, ours, mask)
        By table title: both scores in percent, and a mask of those of the paper's own method.

    Returns
    -------
    Figure
    """
    figure, (axes,) = create_panels([""], size=(12, 5.4))
    for index, (title, (quoted, ours, mask)) in enumerate(tables.items()):
        color = get_color(index)
        axes.scatter(quoted[~mask], ours[~mask], 18, facecolors="none", edgecolors=[color], linewidths=0.8)
        axes.scatter(quoted[mask], ours[mask], 34, color=color, label=truncate_label(title, 90))
    minimum = min(min(quoted.min(), ours.min()) for quoted, ours, _ in tables.values())
    limits = max(0, minimum - 5), 101
    axes.plot(limits, limits, ":", color="grey", zorder=0)
    axes.set(xlabel="quoted (%)", ylabel="ours (%)", xlim=limits, ylim=limits, aspect=1, anchor="W")
    figure.set_layout_engine("none")  # Automatic margins conflict with the fixed aspect ratio.
    figure.subplots_adjust(left=0.05, right=1, bottom=0.09, top=0.98)
    add_outside_legend(axes)
    return figure


def plot_by_setting(curves: dict[str, dict[str, dict[str, float]]]) -> Figure:
    """Plot accuracy against each setting, with its values evenly spaced.

    Parameters
    ----------
    curves : dict
        ``curves[setting][method][value]`` is a mean accuracy from 0 to 1.

    Returns
    -------
    Figure
    """
    figure, panels = create_panels([""] * len(curves), 3, (4.2, 3))
    for axes, (setting, by_method) in zip(panels, curves.items(), strict=True):
        for method, by_value in by_method.items():
            axes.plot(list(by_value), 100 * np.array(list(by_value.values())), "o-", label=method)
        axes.set(xlabel=setting, ylabel="accuracy (%)")
        axes.legend()
    return figure


def plot_confusion_matrices(matrices: dict[str, tuple[Array, list[str]]]) -> Figure:
    """Plot confusion matrices, with the class names where they fit.

    Parameters
    ----------
    matrices : dict of str to (matrix, class names)
        By title. Each row has the fractions of one true class.

    Returns
    -------
    Figure
    """
    is_large = len(matrices) <= 2
    side = max(3.3, 1.6 + 0.13 * max(len(names) for _, names in matrices.values())) if is_large else 3.3
    figure, panels = create_panels(matrices, size=(side, side))
    for axes, (matrix, names) in zip(panels, matrices.values(), strict=True):
        axes.imshow(matrix, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
        axes.set(xticks=[], yticks=[])
        # Text objects are several times faster to create and lay out than ticks.
        for index, label in enumerate(map(truncate_label, names) if is_large or len(names) <= 16 else ()):
            axes.text(-0.7, index, label, ha="right", va="center", fontsize=7)
            axes.text(index, len(names) - 0.3, label, ha="center", va="top", rotation=90, fontsize=7)
    return figure


def plot_calibration(curves: dict[str, ReliabilityCurve]) -> Figure:
    """Plot each method's accuracy against its confidence, omitting nearly empty bins.

    Parameters
    ----------
    curves : dict of str to ReliabilityCurve
        By method name.

    Returns
    -------
    Figure
    """
    figure, (axes,) = create_panels([""], size=(6, 3.2))
    axes.plot([0, 1], [0, 1], ":", color="grey")
    for index, (method, curve) in enumerate(curves.items()):
        mask = curve["counts"] >= min(MIN_BIN_COUNT, curve["counts"].max())
        label = f"{method} (error {100 * curve['error']:.1f} points)"
        axes.plot(
            curve["confidence"][mask], curve["accuracy"][mask], "o-", color=get_color(index), label=label
        )
    axes.set(xlabel="confidence", ylabel="accuracy", xlim=(0, 1.02), ylim=(0, 1.02))
    add_outside_legend(axes)
    return figure


def plot_qds(domains: list[str], matrix: Array, standard_errors: Array) -> Figure:
    """Plot the symmetric QDS matrix as an annotated heat map.

    Parameters
    ----------
    domains : list of str
    matrix, standard_errors : arrays of shape (n_domains, n_domains)
        NaN entries are left empty.

    Returns
    -------
    Figure
    """
    figure, (axes,) = create_panels([""], size=(2.2 + 0.7 * len(domains), 1.5 + 0.7 * len(domains)))
    axes.imshow(matrix, cmap="Blues", vmin=0, vmax=2 * np.nanmax(matrix) or 1, interpolation="nearest")
    for row, column in np.argwhere(np.isfinite(matrix)):
        error = f"\n± {standard_errors[row, column]:.3f}" if row != column else ""
        axes.text(column, row, f"{matrix[row, column]:.3f}{error}", ha="center", va="center")
    axes.set_xticks(range(len(domains)), map(truncate_label, domains), rotation=30, ha="right")
    axes.set_yticks(range(len(domains)), map(truncate_label, domains))
    return figure
