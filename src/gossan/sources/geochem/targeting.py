"""Whether samples were taken on what was already known, so that they would give a model its answers."""

import re
from pathlib import PurePath
from typing import Any

import numpy as np

from gossan.config.geochem import Geochem
from gossan.datasets.geochem.analytes import ORE_GRADE, VOCABULARY
from gossan.errors import InputError
from gossan.grid import Window
from gossan.sources.protocol import Source
from gossan.sources.scattered import Samples
from gossan.validations.assays import REGOLITH, UNBOUNDED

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


def is_targeted(
    source: Source, settings: Geochem, medium: str, elements: list[str], samples: Samples, fit: dict[str, Any]
) -> bool:
    """Before a model reads an unknown medium that looks like rock chips, this asks. A release keeps its verdict."""
    if settings.targeted is not None:
        return settings.targeted
    if source.project.prospectivity and medium not in (*TARGETED, *REGOLITH, *UNBOUNDED, *fit.get("untargeted", [])):
        words = set(re.findall("[a-z]+", PurePath(str(settings.path)).stem.casefold()))
        named = not words.isdisjoint(word for each in TARGETED for word in VOCABULARY["media"][each])
        if (
            sign := "by the file's name"
            if named and medium == "unstated"
            else _sign(elements, samples, source.grid.whole)
        ):
            cause = f"has samples of {medium} medium that may have been taken on known prospects ({sign})"
            remedy = "Add targeted: true for rock chips and the like, or targeted: false for a systematic survey."
            raise InputError(settings.path, cause, remedy)
        fit["untargeted"] = [*fit.get("untargeted", []), medium]
    return medium in TARGETED


def _sign(elements: list[str], samples: Samples, window: Window) -> str | None:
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
