"""Style, layout and encoding for all plots. pyplot is avoided: it is slow to import and has global state."""

from collections.abc import Iterable
from io import BytesIO
from math import ceil

import matplotlib
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

matplotlib.rcParams.update(
    {
        "figure.dpi": 90,
        "font.size": 9,
        "axes.titlesize": 9,
        "axes.titley": 1.0,  # Automatic placement measures every tick label again.
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.frameon": False,
        "text.parse_math": False,  # A "$" in a user's name is literal.
    }
)
COLORS = [matplotlib.colormaps["tab20"](index) for index in (*range(0, 20, 2), *range(1, 20, 2))]


def get_color(index: int) -> tuple[float, float, float, float]:
    """Return the color of a series.

    Parameters
    ----------
    index : int
        Colors repeat after 20.

    Returns
    -------
    tuple of float
        RGBA, from 0 to 1.
    """
    return COLORS[index % len(COLORS)]


def create_panels(
    titles: Iterable[str], max_columns: int = 4, size: tuple[float, float] = (3.0, 2.6)
) -> tuple[Figure, list[Axes]]:
    """Create a figure with a grid of axes.

    Parameters
    ----------
    titles : iterable of str
        One for each panel.
    max_columns : int
    size : tuple of float
        The width and height of a panel, in inches.

    Returns
    -------
    tuple of Figure and list of Axes
    """
    titles = list(titles)
    columns = min(max_columns, len(titles))
    rows = ceil(len(titles) / columns)
    figure = Figure(figsize=(columns * size[0], rows * size[1]), layout="tight")
    return figure, [
        figure.add_subplot(rows, columns, index, title=title) for index, title in enumerate(titles, 1)
    ]


def add_outside_legend(axes: Axes) -> None:
    """Add a legend to the right of the axes.

    Parameters
    ----------
    axes : Axes
        Its labelled artists become the entries.
    """
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))


def truncate_label(text: str, max_length: int = 16) -> str:
    """Shorten a label that is too long, ending it in an ellipsis.

    Parameters
    ----------
    text : str
    max_length : int
        In characters, the ellipsis included.

    Returns
    -------
    str
    """
    return text if len(text) <= max_length else f"{text[: max_length - 1]}…"


def encode_png(figure: Figure) -> bytes:
    """Render a figure as a PNG. ``savefig`` would draw it twice, the first time only for the layout.

    Parameters
    ----------
    figure : Figure

    Returns
    -------
    bytes
    """
    buffer = BytesIO()
    FigureCanvasAgg(figure).print_png(buffer)
    return buffer.getvalue()
