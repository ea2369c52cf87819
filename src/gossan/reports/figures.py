"""Figures, in colours that survive colour blindness and greyscale printing."""

import base64
import io
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from gossan.grid import Grid

MARKERS = {"Came": "P", "Went": "X", "Rose": "^", "Fell": "v", "Merged or split": "D"}
FILLS = {"Came": "#f0e442", "Went": "#000000", "Rose": "#f0e442", "Fell": "#000000", "Merged or split": "#ffffff"}


def change_map(grid: Grid, change: np.ndarray | None, marks: Sequence[tuple[str, float, float, str]] = ()) -> Figure:
    """Each mark is a target's fate, place and label. A label that would cover another is left to the table."""
    figure, axes, extent = _map_frame(grid)
    axes.set(xlim=extent[:2], ylim=extent[2:], aspect="equal")
    if change is not None:
        limit = max(float(np.nanmax(np.abs(change), initial=0)), 1)
        image = axes.imshow(change, "RdBu_r", vmin=-limit, vmax=limit, extent=extent, interpolation="nearest")
        figure.colorbar(image, label="Change in percentile", shrink=0.7)
    for fate, marker in MARKERS.items():
        if places := [(x / 1000, y / 1000) for own, x, y, _ in marks if own == fate]:
            edge = "white" if FILLS[fate] == "#000000" else "black"
            east, north = np.transpose(places)
            axes.scatter(east, north, s=60, c=FILLS[fate], marker=marker, edgecolors=edge, linewidths=0.7, label=fate)
    side = 1000 * max(extent[1] - extent[0], extent[3] - extent[2])
    labelled: list[tuple[float, float]] = []
    halo = [withStroke(linewidth=2.5, foreground="white")]
    for _, x, y, label in marks:
        if all(abs(x - east) > side / 14 or abs(y - north) > side / 45 for east, north in labelled):
            labelled.append((x, y))
            axes.annotate(label, (x / 1000, y / 1000), (5, 3), textcoords="offset points", size=8, path_effects=halo)
    if marks:
        axes.legend(
            loc="lower center", bbox_to_anchor=(0.5, 1), ncols=len(MARKERS), frameon=False, fontsize=9, columnspacing=1
        )
    return figure


def _map_frame(grid: Grid) -> tuple[Figure, Axes, tuple[float, float, float, float]]:
    west, south, east, north = (edge / 1000 for edge in grid.bounds(grid.whole))
    inches = 7.2 / max(grid.whole.shape)
    figure = Figure((max(grid.width * inches, 3) + 1.9, max(grid.height * inches, 2.5) + 1), layout="compressed")
    axes = figure.subplots()
    axes.set(xlabel="Easting (km)", ylabel="Northing (km)", facecolor="#e9e9e9")
    axes.ticklabel_format(useOffset=False)
    return figure, axes, (west, east, south, north)


def embedded(figure: Figure, dpi: int = 130) -> str:
    """A figure as the `src` of an image."""
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=dpi, metadata={"Software": None})
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
