"""The demo's ground in three dimensions: cover over dipping beds, and at each prospect a porphyry with a shell of ore.

All of it follows from the terrane alone, so `planted` gives the truth at any place, whether it was assayed or not.
"""

from typing import NamedTuple

import numpy as np

from gossan.datasets.demo.terrane import Terrane

PROSPECTS = 10
APART = 6000  # metres between prospects
BEDS = np.array(["Sandstone", "Basalt", "Limestone"])
BED_THICKNESS = 110
ACROSS_BEDS = np.array([0.5, 0.2, 0.84])  # their upward normal: they dip at 33 degrees


class Ground(NamedTuple):
    rock: np.ndarray
    copper: np.ndarray  # ppm
    gold: np.ndarray  # ppm
    ore: np.ndarray  # how fully mineralised, from 0 to about 1
    reach: np.ndarray  # the distance from the porphyry's middle, where 1 is its edge


def prospects(terrane: Terrane) -> np.ndarray:
    """The x and y of the known deposits that have been drilled."""
    chosen = terrane.known_deposits[:1]
    for place in terrane.known_deposits:
        if len(chosen) < PROSPECTS and np.hypot(*(chosen - place).T).min() > APART:
            chosen = np.vstack([chosen, place])
    return chosen


def surface(places: np.ndarray) -> np.ndarray:
    """The ground's elevation."""
    return 300 + 25 * _waves(places[:, :2], 6000, seed=1) + 4 * _waves(places[:, :2], 500, seed=2)


def cover(places: np.ndarray) -> np.ndarray:
    """The depth to basement."""
    return 24 * np.exp(0.35 * _waves(places[:, :2], 30_000, seed=3) + 0.15 * _waves(places[:, :2], 500, seed=4))


def planted(terrane: Terrane, points: np.ndarray) -> Ground:
    """What lies at these x, y and z."""
    middles = prospects(terrane)
    middles = np.column_stack([middles, surface(middles) - 190])
    east, north, up = (points - middles[np.linalg.norm(points[:, None] - middles, axis=2).argmin(axis=1)]).T
    reach = np.linalg.norm([(east - 0.3 * up) / 95, north / 140, np.maximum(up, 0) / 130], axis=0)
    reach += 0.08 * _waves(points, 220, seed=5)
    covered = surface(points) - points[:, 2] < cover(points)
    beds = (points @ ACROSS_BEDS + 10 * _waves(points, 500, seed=6)) // BED_THICKNESS
    rock = np.select([covered, reach < 1], ["Cover", "Porphyry"], BEDS[beds.astype(int) % len(BEDS)])
    ore = ~covered * np.exp(-(((reach - 1) / 0.22) ** 2) + 0.3 * _waves(points, 40, seed=7))
    halo = ~covered * np.exp(-np.abs(reach - 1))
    copper = 35 + 250 * halo + 7000 * ore
    gold = 0.004 + 0.02 * halo + 0.45 * ore * np.exp(0.35 * _waves(points, 90, seed=8))
    return Ground(rock, copper, gold, ore, reach)


def minerals(ground: Ground) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """What SWIR and TIR would see: a potassic core, white mica with the ore, and a fringe of chlorite and epidote."""
    covered, porphyry, sandstone, basalt, limestone = (ground.rock == name for name in ("Cover", "Porphyry", *BEDS))
    potassic = ~covered * np.exp(-(ground.reach**4))
    phyllic = ~covered * np.exp(-(((ground.reach - 1.2) / 0.4) ** 2))
    propylitic = ~covered * np.exp(-(((ground.reach - 2) / 0.7) ** 2))
    swir = {
        "Kaolinite-PX": 1.0 * covered + 0.3 * sandstone,
        "Montmorillonite": 0.5 * covered + 0.2 * basalt,
        "Muscovite": 0.7 * phyllic + 0.3 * sandstone + 0.15 * porphyry,
        "Phengite": 0.04 + 0.8 * ground.ore,
        "Biotite": 0.7 * potassic,
        "Chlorite-FeMg": 0.5 * propylitic + 0.5 * basalt,
        "Epidote": 0.4 * propylitic,
        "Calcite": 0.05 + 0.8 * limestone,
    }
    tir = {
        "Quartz": 0.8 * sandstone + 0.5 * covered + 0.3 * porphyry + 0.3 * phyllic + 0.5 * ground.ore,
        "Orthoclase": 0.6 * potassic,
        "Albite": 0.4 * porphyry + 0.5 * basalt + 0.2 * propylitic,
        "Augite": 0.5 * basalt,
        "Calcite": 0.05 + 0.9 * limestone,
        "Anhydrite": 0.05 + 0.3 * ground.ore,
        "Kaolinite": 0.6 * covered,
    }
    return swir, tir


def _waves(points: np.ndarray, wavelength: float, seed: int, count: int = 12) -> np.ndarray:
    """A smooth field of unit variance."""
    rng = np.random.default_rng(seed)
    headings = rng.normal(size=(points.shape[1], count)) / np.sqrt(points.shape[1])
    return np.sin(2 * np.pi * (points @ headings / wavelength + rng.random(count))).sum(axis=1) * np.sqrt(2 / count)
