"""Figures, in colours that survive colour blindness and greyscale printing."""

import base64
import io
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import FuncNorm
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from gossan.grid import Grid

MODEL, CONTROL, CHANCE = "#0072b2", "#d55e00", "#8a8a8a"
MARKERS: list[dict[str, Any]] = [
    {"marker": "o", "facecolor": "#19d3f3", "edgecolor": "#00222b"},
    {"marker": "x", "color": "white"},
]


def prospectivity_map(grid: Grid, percentile: np.ndarray, sites: dict[str, np.ndarray]) -> Figure:
    figure, axes, extent = _map_frame(grid)
    # The best ground is what matters, so it gets most of the colours.
    stretch = FuncNorm((lambda p: -np.log(102 - p), lambda c: 102 - np.exp(-c)), vmin=0, vmax=100)
    image = axes.imshow(percentile, "inferno", stretch, extent=extent, interpolation="nearest")
    figure.colorbar(image, label="Percentile of the area", ticks=[0, 50, 75, 90, 95, 99], shrink=0.7)
    for (label, cells), style in zip(sites.items(), MARKERS, strict=True):
        if len(cells):
            x, y = grid.coordinates(*grid.centres(cells))
            axes.scatter(x / 1000, y / 1000, 18 if len(cells) < 200 else 7, linewidths=0.5, label=label, **style)
    figure.legend(loc="outside lower center", ncols=2, facecolor="#333", labelcolor="white", framealpha=1)
    return figure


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


def success_rate(validation: dict[str, Any]) -> Figure:
    figure = Figure((5.6, 4.4), layout="constrained")
    axes = figure.subplots()
    for name, label, style in (("model", "Model", MODEL), ("control", "Nearness to known deposits", CONTROL)):
        curve = validation[name]["success_rate"]
        axes.plot(curve["area"], curve["deposits"], color=style, label=label, linewidth=2 if name == "model" else 1.4)
    axes.plot([0, 1], [0, 1], ":", color=CHANCE, label="Chance")
    axes.set(xlabel="Area searched, best first", ylabel="Held-out deposits found", xlim=(0, 1), ylim=(0, 1.01))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.legend(loc="lower right")
    return figure


def embedded(figure: Figure, dpi: int = 130) -> str:
    """A figure as the `src` of an image."""
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=dpi, metadata={"Software": None})
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
