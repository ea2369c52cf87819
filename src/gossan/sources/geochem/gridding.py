"""Geochemistry. Each element in each medium is a layer in ppm, gridded on a logarithmic scale."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePath
from typing import NamedTuple

import numpy as np

from gossan.config.geochem import Geochem
from gossan.datasets.geochem.analytes import ORE_GRADE, VOCABULARY
from gossan.errors import InputError
from gossan.features.kriging import Variogram, fit_variogram, krige
from gossan.grid import Window
from gossan.sources.geochem.catchments import by_catchment, require_drainage
from gossan.sources.geochem.reduction import STORED, GeochemFit, reduction
from gossan.sources.geochem.tables import read
from gossan.sources.layers import Gridder, Samples, from_around, interpolated, layer_name
from gossan.sources.protocol import Source
from gossan.store.files import read_json
from gossan.store.layers import Layer
from gossan.validations.assays import REGOLITH, UNBOUNDED

__all__ = ["gridders", "read"]

TARGETED = ("drill", "rock")
METALS = ("Au", "Co", "Cu", "Li", "Mo", "Ni", "Pb", "Sn", "U", "W", "Zn")
FEWEST_SITES = 20
MOST_SITES = 20_000
# Of four regional surveys of sediment, soil and laterite, none has over 1% of sites at ore grade, neighbours that
# differ by over 0.41 (a factor of 1.5), or sites closer than 0.22 of the spacing that chance would give.
RICH = 0.03
ERRATIC = 0.5
UNEVEN = 1 / 2
CLUSTERED = 1 / 6


class Medium(NamedTuple):
    """The origin of a gridder's first layers, one for each element."""

    stem: str  # of the layers' names
    elements: list[str]
    samples: Samples  # logarithms of ppm
    radius: float  # in cells


def gridders(source: Source[Geochem], folder: Path, fit: GeochemFit) -> list[Gridder]:
    name = source.name
    settings = source.settings
    reduced = reduction(source, folder, fit)
    plan = read_json(reduced / "plan.json")
    fit.update(plan["fit"])
    if not plan["media"]:
        raise InputError(settings.path, "has no result on the grid", "Check its units, 'elements' and 'crs'.")
    require_drainage(source, list(plan["media"]))
    made = []
    for n, (medium, elements) in enumerate(plan["media"].items()):
        samples = Samples(*(np.load(reduced / f"{n}.{part}.npy") for part in STORED))
        part = medium if len(plan["media"]) > 1 else ""
        layers = [
            Layer(
                layer_name(name, part, element),
                name,
                settings.path,
                f"{element} in {name} {part}".strip(),
                "gridded",
                "ppm",
            )
            for element in elements
        ]
        radius = fit["radius"][medium] / source.grid.cell
        origin = Medium(layer_name(name, part), elements, samples, radius)
        if is_targeted(source, medium, elements, samples, fit):
            made.append(from_around(layers, samples, radius, max(settings.exclusion / source.grid.cell, 2)))
            layers = [replace(layer, role="auxiliary") for layer in layers]
        if settings.gridding == "kriging":
            made.append(_kriging(layers, origin, radius, fit.setdefault("variograms", {})))
        else:
            made.append(interpolated(layers, samples, radius, origin))
        made += by_catchment(source, medium, layers, samples, radius)
    return made


def _kriging(layers: list[Layer], medium: Medium, radius: float, fitted: dict[str, dict[str, float]]) -> Gridder:
    samples = medium.samples
    for layer, values in zip(layers, samples.values.T, strict=True):
        if layer.name not in fitted:
            fitted[layer.name] = fit_variogram(samples.positions, values, radius)._asdict()
    variograms = [Variogram(**fitted[layer.name]) for layer in layers]
    variances = [
        replace(
            layer,
            name=f"{layer.name}_variance",
            description=f"Kriging variance of the natural logarithm of {layer.description}",
            role="auxiliary",
            units=None,
        )
        for layer in layers
    ]
    compute = partial(_kriged, samples, variograms, radius)
    return Gridder(
        layers + variances, lambda window: [samples.near(window, radius), radius, variograms], compute, medium
    )


def _kriged(samples: Samples, variograms: list[Variogram], radius: float, window: Window) -> Iterator[np.ndarray]:
    positions, values, _ = samples.near(window, radius)
    variances = []
    for own, variogram in zip(values.T, variograms, strict=True):
        estimate, variance = krige(positions, own, variogram, window, radius)
        variances.append(variance)
        yield np.exp(estimate)
    yield from variances


def is_targeted(source: Source[Geochem], medium: str, elements: list[str], samples: Samples, fit: GeochemFit) -> bool:
    """Whether samples were taken on what was already known, so that they would give a model its answers.

    Before a model reads an unknown medium that looks like rock chips, this asks. A release keeps the answer.
    """
    settings = source.settings
    if settings.targeted is not None:
        return settings.targeted
    if source.project.prospectivity and medium not in (*TARGETED, *REGOLITH, *UNBOUNDED, *fit.get("untargeted", [])):
        words = set(re.findall("[a-z]+", PurePath(str(settings.path)).stem.casefold()))
        named = not words.isdisjoint(word for each in TARGETED for word in VOCABULARY["media"][each])
        if (
            sign := "by the file's name"
            if named and medium == "unstated"
            else _sign_of_targeting(elements, samples, source.grid.whole)
        ):
            cause = f"has samples of {medium} medium that may have been taken on known prospects ({sign})"
            remedy = "Add targeted: true for rock chips and the like, or targeted: false for a systematic survey."
            raise InputError(settings.path, cause, remedy)
        fit["untargeted"] = [*fit.get("untargeted", []), medium]
    return medium in TARGETED


def _sign_of_targeting(elements: list[str], samples: Samples, window: Window) -> str | None:
    grades = np.log([ORE_GRADE[element] if element in METALS else np.inf for element in elements])
    if (rich := (samples.values > grades).any(axis=1).mean()) > RICH:
        return f"{rich:.0%} of sites are of ore grade"
    inside = window.holds(*samples.positions.T)
    if inside.sum() < FEWEST_SITES:
        return None
    positions = samples.positions[inside]
    by_chance = np.sqrt(4 * np.ptp(positions, axis=0).prod() / (np.pi * len(positions)))
    spacing = np.median(_neighbours(positions, 4)[1])
    if spacing < CLUSTERED * by_chance:
        return "sites lie in tight clusters"
    if spacing < UNEVEN * by_chance and _roughness(positions, samples.values[inside]) > ERRATIC:
        return "sites lie in clusters, and neighbours differ as rocks do"
    return None


def _roughness(positions: np.ndarray, logarithms: np.ndarray) -> float:
    """The typical difference between a site and its nearest neighbour, in the typical element."""
    differences = []
    for values in logarithms.T:
        if (known := ~np.isnan(values)).sum() >= FEWEST_SITES:
            sites, _, nearest = _neighbours(positions[known], 1)
            differences.append(np.median(abs(values[known][sites] - values[known][nearest])))
    return float(np.median(differences or [0]))


def _neighbours(positions: np.ndarray, rank: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Some of the sites, how far each is from its neighbour of this rank, and which that is."""
    from scipy.spatial import KDTree

    sites = np.arange(0, len(positions), len(positions) // MOST_SITES + 1)
    gaps, others = KDTree(positions).query(positions[sites], [rank + 1])
    return sites, gaps[:, 0], others[:, 0]
