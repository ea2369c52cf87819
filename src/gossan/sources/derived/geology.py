"""Further distances to lines, points and bodies, and the variety of a map's units."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import shapely

from gossan.datasets.geometry import Shapes, single_parts
from gossan.errors import InputError
from gossan.features import geology, proximity
from gossan.grid import Grid, Window
from gossan.sources.derived.parents import (
    BODIES,
    TYPED_LINES,
    UNITS,
    Derivation,
    Parent,
    child,
    from_surroundings,
)
from gossan.sources.layers import Gridder, from_cube, layer_name
from gossan.sources.shapes import LabelledShapes
from gossan.store.layers import Layer

STEP = 5  # cells
MOST_TYPES = 32
STRIKES = {"N": 0, "NE": 45, "E": 90, "NW": 135}


def stepped(parent: Parent) -> Iterator[Gridder]:
    exact, _ = _distances(parent)
    step = parent.settings.step or STEP * parent.source.grid.cell
    title = f"Distance to {parent.name}, in rings of {step:g} m"
    layer = child(exact, "stepped_distance", f"{parent.name}_stepped_distance", title, "m")
    yield from_cube(parent.source.ledger, [layer], [exact], _stepped, step)


def signed(parent: Parent) -> Iterator[Gridder]:
    exact, labelled = _distances(parent)
    grid = parent.source.grid
    shapes = Shapes.load(
        parent.source.cache.folder(["dissolved", labelled.shapes], partial(_dissolve, labelled.shapes))
    )
    title = f"Distance to the edge of {parent.name}, negative inside"
    layer = child(exact, "signed_distance", f"{parent.name}_signed_distance", title, "m")
    near = partial(_shapes_near, shapes, labelled.reach)
    yield Gridder(
        [layer], lambda window: [near(window), labelled.reach], partial(_signed, shapes, labelled.reach, grid)
    )


def by_type(parent: Parent) -> Iterator[Gridder]:
    _, (shapes, names, _) = _distances(parent)
    types = defaultdict(list)  # names that differ only in case or punctuation are one type
    for label, name in enumerate(names):
        types[layer_name("", name).strip("_").casefold() or "unnamed"].append(label)
    if len(types) > MOST_TYPES:
        cause = f"its column '{parent.settings.column}' has {len(types)} types, and the limit is {MOST_TYPES}"
        raise InputError(parent.settings.path, cause, "Choose a column of kinds rather than of names.")
    labels = np.repeat(shapes.labels, np.diff(shapes.starts))
    for part, own in types.items():
        yield _distance_to(parent, "types", part, shapes.segments[np.isin(labels, own)])


def by_strike(parent: Parent) -> Iterator[Gridder]:
    segments = _distances(parent)[1].shapes.segments
    for name, bearing in STRIKES.items():
        yield _distance_to(parent, "strikes", f"strike_{name}", segments[geology.striking(segments, bearing)])


def intersections(parent: Parent) -> Iterator[Gridder]:
    segments = _distances(parent)[1].shapes.segments

    def find(folder: Path) -> None:
        np.save(folder / "found.npy", geology.intersections(segments))

    found = np.load(parent.source.cache.folder(["intersections", segments], find) / "found.npy")
    yield _distance_to(parent, "intersections", "intersection", found)


def diversity(parent: Parent) -> Iterator[Gridder]:
    for gridder in parent.gridders:
        stem = parent.name if parent.settings.kind == "polygons" else gridder.layers[0].name
        layer = child(gridder.layers[0], "diversity", f"{stem}_diversity", f"Effective number of units of {stem}")
        yield from_surroundings(gridder.origin, [layer], geology.DIVERSITY_REACH, geology.diversity)


def _distances(parent: Parent) -> tuple[Layer, LabelledShapes]:
    """The layer `<source>_distance`, and what it was made from."""
    return parent.gridders[-1].layers[0], parent.gridders[-1].origin


def _distance_to(parent: Parent, derivation: str, part: str, segments: np.ndarray) -> Gridder:
    exact, labelled = _distances(parent)
    title = f"Distance to {parent.name}: {part.replace('_', ' ')}"
    layer = child(exact, derivation, f"{parent.name}_{part}_distance", title, "m")
    ends = segments.reshape(-1, 2, 2)
    bounds = np.hstack([ends.min(axis=1), ends.max(axis=1)])
    reach = labelled.reach
    compute = partial(_distance, segments, bounds, reach, parent.source.grid)
    return Gridder([layer], lambda window: [_segments_near(segments, bounds, reach, window), reach], compute)


def _segments_near(segments: np.ndarray, bounds: np.ndarray, reach: float, window: Window) -> np.ndarray:
    return segments[window.padded(math.ceil(reach)).meets(bounds)]


def _shapes_near(shapes: Shapes, reach: float, window: Window) -> Shapes:
    return shapes.near(window.padded(math.ceil(reach)))


def _distance(segments: np.ndarray, bounds: np.ndarray, reach: float, grid: Grid, window: Window) -> list[np.ndarray]:
    near = _segments_near(segments, bounds, reach, window)
    return [proximity.in_metres(proximity.distance(near, window, reach), grid)]


def _signed(shapes: Shapes, reach: float, grid: Grid, window: Window) -> list[np.ndarray]:
    near = _shapes_near(shapes, reach, window)
    return [proximity.in_metres(geology.signed_distance(near.segments, near.starts, window, reach), grid)]


def _stepped(step: float, stack: np.ndarray) -> np.ndarray:
    return proximity.stepped(stack, step)


def _dissolve(shapes: Shapes, folder: Path) -> None:
    """Join the polygons that touch or overlap, so that no edge is left inside a body."""
    _, owners = np.unique(np.repeat(np.arange(len(shapes.labels)), np.diff(shapes.starts)), return_inverse=True)
    outlines = shapely.multilinestrings(shapely.linestrings(shapes.segments.reshape(-1, 2, 2)), indices=owners)
    parts, _ = single_parts(np.array([shapely.union_all(shapely.build_area(shapely.node(outlines)))]), 2)
    Shapes.of(parts, np.ones(len(parts), int)).save(folder)


DERIVATIONS = {
    "stepped_distance": Derivation(stepped, ("lines", "points", BODIES)),
    "signed_distance": Derivation(signed, (BODIES,)),
    "types": Derivation(by_type, (TYPED_LINES,), (TYPED_LINES,)),
    "strikes": Derivation(by_strike, ("lines",)),
    "intersections": Derivation(intersections, ("lines",), ("lines",)),
    "diversity": Derivation(diversity, (UNITS,), (UNITS,)),
}
