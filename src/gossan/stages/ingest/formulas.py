"""An expression is one layer, made cell by cell from other layers of the cube."""

from __future__ import annotations

from functools import partial

import numpy as np

from gossan.config.sources import Formula
from gossan.features.expressions import Expression
from gossan.stages.build import Build
from gossan.stages.ingest import Ingested
from gossan.stages.ingest.layers import Gridder, Layer, from_cube


def link_formula(build: Build, name: str, sources: list[Ingested]) -> Gridder:
    """An expression's gridder. It may read any layer of `sources`, and any other expression."""
    formulas = _formulas(build)
    known = {layer.name: layer for source in sources for layer in source.layers}
    known |= {each: _layer(each, settings) for each, settings in formulas.items()}
    expression = Expression.parse(formulas[name].formula, known, known[name].file)
    reads = [known[each] for each in expression.layers]
    return from_cube(build, [known[name]], reads, partial(_evaluated, expression), formulas[name].formula)


def with_those_it_reads(build: Build, name: str, sources: list[Ingested]) -> list[Gridder]:
    """An expression's gridder, followed by those of all the expressions that it needs."""
    names, gridders = [name], []
    for each in names:
        gridders.append(link_formula(build, each, sources))
        names += sorted({layer.name for layer in gridders[-1].reads} & _formulas(build).keys() - set(names))
    return gridders


def _formulas(build: Build) -> dict[str, Formula]:
    return {name: settings for name, settings in build.project.sources.items() if isinstance(settings, Formula)}


def _layer(name: str, settings: Formula) -> Layer:
    place = f"'sources.{name}.formula'"
    return Layer(name, name, place, settings.formula, "derived" if settings.evidence else "auxiliary", settings.units)


def _evaluated(expression: Expression, _: str, stack: np.ndarray) -> list[np.ndarray]:
    return [expression.evaluate(dict(zip(expression.layers, stack, strict=True)))]
