"""Log-ratios, principal components, singularities and anomalies of each medium's gridded elements."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from gossan.errors import listing
from gossan.features import geochemistry
from gossan.features.anomalies import Background, fit_background, group_scale, group_scores, predictors_of
from gossan.features.geochemistry import Components
from gossan.features.levelling import at_a_limit
from gossan.sources.derived.parents import Derivation, Parent, child, from_surroundings
from gossan.sources.geochem.anomalies import pathfinder_groups, sought
from gossan.sources.geochem.gridding import Medium
from gossan.sources.geochem.levelling import UnitsAt
from gossan.sources.geochem.reduction import geology_of
from gossan.sources.layers import Gridder, Samples, from_cube, interpolated
from gossan.store.layers import Layer

LOADINGS_SHOWN = 4
FEWEST_SAMPLES = 50  # with fewer, the axes are mostly chance


def log_ratios(name: str, parent: Parent) -> Iterator[Gridder]:
    """Of the elements that most samples have, since a gap in one is a gap in all."""
    for gridder in _media(parent):
        medium = gridder.origin
        layers = _by_element(gridder)
        frozen = parent.frozen(f"{medium.stem}_{name}")
        if not _still_stands(frozen, medium):
            shares = np.isfinite(medium.samples.values).mean(axis=0)
            frozen["elements"] = [each for each, share in zip(medium.elements, shares, strict=True) if share > 0.5]
        if len(reads := [layers[element] for element in frozen["elements"]]) > 1:
            frozen["summary"] = f"of {listing(frozen['elements'], 100)}"
            made = [
                child(layer, name, f"{layer.name}_{name}", f"{name.upper()} of {layer.description}")
                for layer in (reads if name == "clr" else reads[:-1])
            ]
            yield from_cube(parent.source.ledger, made, reads, geochemistry.clr if name == "clr" else geochemistry.ilr)


def components(parent: Parent) -> Iterator[Gridder]:
    for gridder in _media(parent):
        medium = gridder.origin
        layers = _by_element(gridder)
        frozen = parent.frozen(f"{medium.stem}_components")
        if not _still_stands(frozen, medium):
            frozen.clear()
            parts = np.exp(medium.samples.values.T)
            if parts.shape[1] < FEWEST_SAMPLES or not (fitted := geochemistry.fit_components(parts)):
                frozen["summary"] = "too few samples, or too few elements that vary"
                continue
            frozen |= fitted._asdict() | {"elements": [medium.elements[n] for n in fitted.elements]}
        reads = [layers[element] for element in frozen["elements"]]
        fit = Components(list(range(len(reads))), *(frozen[field] for field in Components._fields[1:]))
        made = [
            child(reads[0], "components", f"{medium.stem}_pc{n}", _loadings(frozen["elements"], loadings, share))
            for n, (loadings, share) in enumerate(zip(fit.loadings, fit.explained, strict=True), 1)
        ]
        frozen["summary"] = "; ".join(f"pc{n} {layer.description}" for n, layer in enumerate(made, 1))
        yield from_cube(parent.source.ledger, made, reads, _scores, fit)


def singularities(parent: Parent) -> Iterator[Gridder]:
    for gridder in _media(parent):
        made = [
            child(layer, "singularity", f"{layer.name}_singularity", f"Local singularity of {layer.description}")
            for layer in _by_element(gridder).values()
        ]
        yield from_surroundings(gridder, made, geochemistry.SINGULARITY_REACH, geochemistry.singularity)


def anomalies(parent: Parent) -> Iterator[Gridder]:
    """Departures and pathfinders' scores of the sampled cells, gridded by inverse distance."""
    units_at = geology_of(parent.source)
    for gridder in _media(parent):
        medium = gridder.origin
        layers = _by_element(gridder)
        frozen = parent.frozen(f"{medium.stem}_anomalies")
        departures = _departures(medium, sought(parent.settings, medium.elements), units_at, frozen)
        made = [
            child(layers[each], "anomalies", f"{layers[each].name}_anomaly", f"{each} above its background", "sd")
            for each in departures
        ]
        columns = list(departures.values())
        for name, members in pathfinder_groups(parent.settings, list(departures)).items():
            own = np.column_stack([departures[each] for each in members])
            columns.append(group_scores(own, frozen.setdefault(f"{name} scale", group_scale(own))))
            description = f"Pathfinders of {name}: {listing(members, 100)}"
            made.append(child(gridder.layers[0], "anomalies", f"{medium.stem}_{name}_score", description, "sd"))
        if made:
            values = np.column_stack(columns).astype(np.float32)
            yield interpolated(made, Samples(medium.samples.positions, values, logarithms=False), medium.radius)


def _departures(
    medium: Medium, elements: list[str], units_at: UnitsAt | None, frozen: dict[str, Any]
) -> dict[str, np.ndarray]:
    logarithms = dict(zip(medium.elements, medium.samples.values.T, strict=True))
    units = units_at(medium.samples.positions) if units_at else None
    found = {}
    for element in elements:
        values = logarithms[element]
        below = at_a_limit(np.zeros(len(values), int), values)
        columns = {name: logarithms[name] for name in predictors_of(element, medium.elements)}
        if element not in frozen and (fitted := fit_background(values, below, columns, units)):
            frozen[element] = fitted._asdict()
        if element in frozen:
            fit = Background(**frozen[element])
            found[element] = fit.departures(values, below, fit.expected(columns, units, len(values)))
    return found


def _by_element(gridder: Gridder) -> dict[str, Layer]:
    return dict(zip(gridder.origin.elements, gridder.layers, strict=False))  # any variances follow


def _still_stands(frozen: dict[str, list[str]], medium: Medium) -> bool:
    return len(frozen.get("elements", [])) > 1 and set(frozen["elements"]) <= set(medium.elements)


def _loadings(elements: list[str], loadings: list[float], share: float) -> str:
    ranked = sorted(zip(loadings, elements, strict=True))
    high = [element for loading, element in ranked[::-1][:LOADINGS_SHOWN] if loading > 0]
    low = [element for loading, element in ranked[:LOADINGS_SHOWN] if loading < 0]
    return f"{' '.join(high)} against {' '.join(low)} ({share:.0%} of the variance)"


def _scores(fit: Components, parts: np.ndarray) -> np.ndarray:
    return geochemistry.scores(parts, fit)


DERIVATIONS = {
    "components": Derivation(components, ("geochem",), ("geochem",)),
    "anomalies": Derivation(anomalies, ("geochem",)),
    "clr": Derivation(partial(log_ratios, "clr"), ("geochem",)),
    "ilr": Derivation(partial(log_ratios, "ilr"), ("geochem",)),
    "singularity": Derivation(singularities, ("geochem",)),
}


def _media(parent: Parent) -> list[Gridder]:
    return [gridder for gridder in parent.gridders if isinstance(gridder.origin, Medium)]
