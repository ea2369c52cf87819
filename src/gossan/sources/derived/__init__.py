"""Layers derived from a source's own: those that `derive` names, or the defaults of its kind and quantity.

A derivation is an entry in one of these modules' `DERIVATIONS`.
"""

from dataclasses import replace

from gossan.config.sources import Gridded, Lines, Measured, Polygons, Raster
from gossan.errors import InputError, listing, suggestion
from gossan.sources.derived import geochemistry, geology, geophysics
from gossan.sources.derived.parents import BODIES, CONTINUOUS, FROZEN, TYPED_LINES, UNITS, Derivation, Parent
from gossan.sources.layers import Gridder
from gossan.sources.protocol import Fit, Source

DERIVATIONS: dict[str, Derivation] = {
    **geophysics.DERIVATIONS,
    **geochemistry.DERIVATIONS,
    **geology.DERIVATIONS,
}
DEFAULT = "default"


def choose(name: str, settings: Gridded) -> list[str]:
    """The source's derivations, in the registry's order."""
    traits = _traits(settings)
    place = f"'sources.{name}.derive'"
    asked = [DEFAULT] if settings.derive is None else settings.derive
    suitable = [key for key, each in DERIVATIONS.items() if traits.intersection(each.suits)]
    for key in asked:
        if key in DERIVATIONS and key not in suitable:
            cause = f"'{key}' does not suit this source; it is for {listing(DERIVATIONS[key].suits)}"
            raise InputError(place, cause, "Remove it, or check the source's 'quantity' and 'column'.")
        if key not in (*suitable, DEFAULT):
            raise InputError(place, f"'{key}' is not a derived layer", suggestion(key, [*suitable, DEFAULT]))
    return [
        key for key in suitable if key in asked or (DEFAULT in asked and traits.intersection(DERIVATIONS[key].default))
    ]


def derive(source: Source, gridders: list[Gridder], fit: Fit) -> list[Gridder]:
    settings = source.project.gridded[source.name]
    chosen = choose(source.name, settings)
    deriving = replace(source, cache=source.cache.of(__name__))
    parent = Parent(deriving, gridders, fit, chosen, fit.pop(FROZEN, {}))
    makers = dict.fromkeys(DERIVATIONS[key].make for key in chosen)  # some share their work
    return [gridder for make in makers for gridder in make(parent) if gridder.layers]


def _traits(settings: Gridded) -> set[str]:
    match settings:
        case Raster(categorical=True) | Polygons(column=str()):
            return {UNITS}
        case Measured(quantity=quantity):
            # A quantity is free text, and must not pass for another kind of source.
            return {CONTINUOUS, f"quantity {quantity}"}
        case Polygons(value=None):
            return {BODIES}
        case Lines(column=str()):
            return {"lines", TYPED_LINES}
    return {settings.kind}
