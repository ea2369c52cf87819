"""Figures, in colours that survive colour blindness and greyscale printing."""

import base64
import io

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gossan.grid import Grid


def change_map(grid: Grid, change: np.ndarray) -> Figure:
    figure, axes, extent = _map_frame(grid)
    limit = max(float(np.nanmax(np.abs(change), initial=0)), 1)
    image = axes.imshow(change, "RdBu_r", vmin=-limit, vmax=limit, extent=extent, interpolation="nearest")
    figure.colorbar(image, label="Change in percentile", shrink=0.7)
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
