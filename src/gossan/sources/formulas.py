"""An expression is one layer, made cell by cell from other layers of the cube."""

from collections.abc import Iterable
from functools import partial
from graphlib import CycleError, TopologicalSorter

import numpy as np

from gossan.config.project import Project
from gossan.config.sources import Formula
from gossan.errors import InputError
from gossan.features.expressions import Expression, names_in
from gossan.sources.layers import Gridder, from_cube
from gossan.sources.protocol import Source
from gossan.store.layers import Layer


def formula_layers(project: Project) -> dict[str, Layer]:
    return {name: _layer(name, each) for name, each in project.sources.items() if isinstance(each, Formula)}


def formula_order(project: Project) -> dict[str, list[str]]:
    """Each expression with the others that it reads, which come before it."""
    layers = formula_layers(project)
    reads = {name: sorted(names_in(layer.description) & layers.keys()) for name, layer in layers.items()}
    try:
        return {name: reads[name] for name in TopologicalSorter(reads).static_order()}
    except CycleError as error:
        circle = error.args[1][::-1]
        cause = f"depends on itself ({' reads '.join(circle)})"
        raise InputError(layers[circle[0]].file, cause, "Break the circle.") from error


def formula_gridder(source: Source[Formula], layers: Iterable[Layer]) -> Gridder:
    """It may read any of these layers, and any other expression."""
    known = {layer.name: layer for layer in layers} | formula_layers(source.project)
    own = known[source.name]
    expression = Expression.parse(source.settings.formula, known, own.file)
    reads = [known[each] for each in expression.layers]
    return from_cube(source.ledger, [own], reads, partial(_evaluated, expression), source.settings.formula)


def _layer(name: str, settings: Formula) -> Layer:
    place = f"'sources.{name}.formula'"
    return Layer(name, name, place, settings.formula, "derived" if settings.evidence else "auxiliary", settings.units)


def _evaluated(expression: Expression, _: str, stack: np.ndarray) -> list[np.ndarray]:
    return [expression.evaluate(dict(zip(expression.layers, stack, strict=True)))]
