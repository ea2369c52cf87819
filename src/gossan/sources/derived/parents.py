"""What a derivation is, and what it is given."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from gossan.grid import Window
from gossan.sources.layers import Gridder
from gossan.sources.protocol import Fit, Source
from gossan.store.layers import Layer, Role

# Traits of a source, beside its kind and its quantity.
CONTINUOUS = "rasters and surveys of values"
UNITS = "polygons with a 'column' and categorical rasters"
BODIES = "polygons with no 'column'"
TYPED_LINES = "lines with a 'column'"

FROZEN = "derived layers"  # their key in a source's fit


def quantities(*names: str) -> tuple[str, ...]:
    return tuple(f"quantity {name}" for name in names)


@dataclass(frozen=True)
class Parent:
    """A source, with the gridders of its own layers."""

    source: Source
    gridders: list[Gridder]
    fit: Fit
    chosen: list[str]
    kept: dict[str, Any]  # what the last release froze for derived layers

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def settings(self) -> Any:
        """As the project gives them, with `derive`."""
        return self.source.project.gridded[self.name]

    def frozen(self, subject: str) -> dict[str, Any]:
        """A place in the source's fit. Its `summary`, if it has one, is shown to the user."""
        return self.fit.setdefault(FROZEN, {}).setdefault(subject, dict(self.kept.get(subject, {})))


class Derivation(NamedTuple):
    make: Callable[[Parent], Iterable[Gridder]]
    suits: tuple[str, ...]  # the traits of the sources that may ask for it
    default: tuple[str, ...] = ()  # and of those that get it unasked


def child(
    parent: Layer, derivation: str, name: str, description: str, units: str | None = None, role: Role = "derived"
) -> Layer:
    role = "auxiliary" if parent.role == "auxiliary" else role
    return Layer(name, parent.source, parent.file, description, role, units, derivation=derivation)


def from_surroundings(
    parent: Gridder, layers: list[Layer], reach: int, function: Callable[..., np.ndarray], *given: Any
) -> Gridder:
    """`function(values, *given)` of each of the parent's first layers, which shrinks them by `reach`.

    The parent is gridded again, since the cube has nothing beyond the area's edge.
    """
    compute = partial(_of_surroundings, parent.compute, len(layers), reach, function, given)
    return Gridder(layers, lambda window: [parent.inputs(window.padded(reach)), reach, given], compute)


def _of_surroundings(
    compute: Callable[[Window], Iterable[np.ndarray]],
    count: int,
    reach: int,
    function: Callable[..., np.ndarray],
    given: tuple[Any, ...],
    window: Window,
) -> Iterable[np.ndarray]:
    return (function(values, *given) for values in islice(compute(window.padded(reach)), count))
