"""An expression is one layer, made cell by cell from other layers of the cube."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial

import numpy as np

from gossan.config.hole_summaries import HoleSummaries
from gossan.config.sources import Formula
from gossan.features.expressions import Expression
from gossan.stages.build import Build
from gossan.stages.ingest import Ingested
from gossan.stages.ingest.layers import Gridder, Layer, from_cube


def link_formula(build: Build, name: str, sources: list[Ingested], more: Sequence[Layer] = ()) -> Gridder:
    """An expression's gridder. It may read any layer of `sources`, and any other expression."""
    formulas = _formulas(build)
    known = {layer.name: layer for layers in (more, *(source.layers for source in sources)) for layer in layers}
    known |= {each: _layer(each, settings) for each, settings in formulas.items()}
    expression = Expression.parse(formulas[name].formula, known, known[name].file)
    reads = [known[each] for each in expression.layers]
    return from_cube(build, [known[name]], reads, partial(_evaluated, expression), formulas[name].formula)


def with_those_it_reads(build: Build, name: str, sources: list[Ingested], more: Sequence[Layer] = ()) -> list[Gridder]:
    """An expression's gridder, followed by those of all the expressions that it needs."""
    names, gridders = [name], []
    for each in names:
        gridders.append(link_formula(build, each, sources, more))
        names += sorted({layer.name for layer in gridders[-1].reads} & _formulas(build).keys() - set(names))
    return gridders


def awaited(build: Build, name: str, sources: list[Ingested]) -> list[str]:
    """The layers of predictions that an expression needs. They do not exist until their job has run."""
    text = " ".join(settings.formula for settings in _formulas(build).values())
    layers = [
        Layer(layer, source, source, "", "gridded")
        for source, settings in build.project.sources.items()
        if isinstance(settings, HoleSummaries) and settings.core_grades
        for layer in re.findall(rf"{re.escape(source)}_[A-Z][a-z]?_predicted(?:_surrounding)?", text)
    ]
    gridders = with_those_it_reads(build, name, sources, layers)
    return sorted({layer.name for gridder in gridders for layer in gridder.reads if layer in layers})


def _formulas(build: Build) -> dict[str, Formula]:
    return {name: settings for name, settings in build.project.sources.items() if isinstance(settings, Formula)}


def _layer(name: str, settings: Formula) -> Layer:
    place = f"'sources.{name}.formula'"
    return Layer(name, name, place, settings.formula, "derived" if settings.evidence else "auxiliary", settings.units)


def _evaluated(expression: Expression, _: str, stack: np.ndarray) -> list[np.ndarray]:
    return [expression.evaluate(dict(zip(expression.layers, stack, strict=True)))]
