"""Gridders of values that were measured at scattered places."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gossan.features.idw import idw
from gossan.features.surrounding import declustered, surrounding
from gossan.grid import Window
from gossan.sources.layers import Gridder
from gossan.store.layers import Layer

STEPS = np.float32(2**14)  # in a unit of what is gridded


class Samples(NamedTuple):
    """A row for each cell that was sampled."""

    positions: np.ndarray
    values: np.ndarray  # with a column for each layer
    logarithms: bool = True  # of what the layers hold

    def near(self, window: Window, radius: float) -> "Samples":
        chosen = window.padded(math.ceil(radius)).holds(*self.positions.T)
        return self._replace(positions=self.positions[chosen], values=self.values[chosen])


def interpolated(layers: list[Layer], samples: Samples, radius: float, origin: Any = None) -> Gridder:
    compute = partial(_gridded, samples, radius, partial(idw, radius=radius))
    return Gridder(layers, lambda window: [samples.near(window, radius), radius], compute, origin)


def from_around(layers: list[Layer], samples: Samples, radius: float, exclusion: float) -> Gridder:
    """A deposit's own holes and rock chips give it away, so the evidence at a cell leaves out those close to it."""
    samples = Samples(*declustered(samples.positions, samples.values, exclusion), samples.logarithms)
    radius = max(radius, 4 * exclusion)
    around = [
        replace(
            layer,
            name=f"{layer.name}_surrounding",
            description=f"{layer.description}, in the ground around",
            derivation="surrounding",
        )
        for layer in layers
    ]
    compute = partial(_gridded, samples, radius, partial(surrounding, exclusion=exclusion, radius=radius))
    return Gridder(around, lambda window: [samples.near(window, radius), radius, exclusion], compute)


def _gridded(samples: Samples, radius: float, method: Callable[..., np.ndarray], window: Window) -> np.ndarray:
    """To five figures, or ranking would make a pattern of the rounding in a value that is the same everywhere."""
    near = samples.near(window, radius)
    values = np.round(method(near.positions, near.values, window) * STEPS) / STEPS
    return np.exp(values) if samples.logarithms else values
