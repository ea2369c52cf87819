"""What a source turns into: layers, and pure functions that grid them."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gossan.features.geology import contacts
from gossan.features.inverse_distance import declustered, idw, surrounding
from gossan.features.proximity import density, distance, in_metres, per_square_km
from gossan.grid import Grid, Window
from gossan.store.arrays import Arrays
from gossan.store.layers import Layer
from gossan.store.ledger import Ledger

CONTACT_REACH = 48  # cells

STEPS = np.float32(2**14)  # in a unit of what is gridded


class Gridder(NamedTuple):
    layers: list[Layer]
    inputs: Callable[[Window], object]  # all that a window's values depend on
    compute: Callable[[Window], Iterable[np.ndarray]]  # one array for each layer
    origin: Any = None  # what the layers were gridded from, for derivations that go back to it
    reads: Sequence[Layer] = ()  # layers of the cube, which are built first
    prepare: Callable[[], None] = lambda: None  # whole-source work, done before `compute` if any tile needs it


class NativeSurface(NamedTuple):
    """A continuous layer's origin, which can be laid on any grid in the project's CRS."""

    pixel: float  # its own resolution, in metres
    corner: tuple[float, float]  # of one of its pixels
    content: object  # all that its values depend on
    on: Callable[[Grid], tuple[Window, Callable[[Window], Iterable[np.ndarray]]]]  # its extent, and its `compute`


def layer_name(*parts: str) -> str:
    """Join a source's name to parts that come from files, which must be safe as a folder's name."""
    source, *rest = parts
    return "_".join([source, *filter(None, (re.sub(r"[^\w\-]+", "_", part).strip("_")[:80] for part in rest))])


def from_cube(
    ledger: Ledger,
    layers: list[Layer],
    reads: Sequence[Layer],
    function: Callable[..., Iterable[np.ndarray]],
    *given: Any,
) -> Gridder:
    """Layers that are `function(*given, stack)`, cell by cell, of a stack of other layers."""

    def inputs(window: Window) -> object:
        return given, [ledger.digests(layer.array, window) for layer in reads]

    return Gridder(layers, inputs, partial(_of_stack, ledger.arrays, reads, partial(function, *given)), reads=reads)


def _of_stack(
    arrays: Arrays, reads: Sequence[Layer], function: Callable[[np.ndarray], Iterable[np.ndarray]], window: Window
) -> Iterable[np.ndarray]:
    return function(np.stack([arrays.read(layer.array, window) for layer in reads]))


def with_contacts(units: Gridder, stem: str, grid: Grid) -> Gridder:
    """Add the distance to, and density of, the contacts between a layer's units."""
    derived = partial(replace, units.layers[0], role="proximity", classes=None, class_codes=None, quantity=None)
    layers = [
        *units.layers,
        derived(name=f"{stem}_contact_distance", description=f"Distance to a contact in {stem}", units="m"),
        derived(name=f"{stem}_contact_density", description=f"Density of contacts in {stem}", units="km/km2"),
    ]
    compute = partial(_units_and_contacts, units.compute, grid)
    return Gridder(layers, lambda window: units.inputs(window.padded(CONTACT_REACH + 1)), compute, origin=units)


def _units_and_contacts(
    compute: Callable[[Window], Iterable[np.ndarray]], grid: Grid, window: Window
) -> Iterator[np.ndarray]:
    around = window.padded(CONTACT_REACH + 1)
    (units,) = compute(around)
    edges = contacts(units, around)
    own = units[window.within(around)]
    unmapped = own * 0  # NaN carries over
    yield own
    yield unmapped + in_metres(distance(edges, window, CONTACT_REACH), grid)
    yield unmapped + per_square_km(density(edges, window), grid, dimension=1)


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
