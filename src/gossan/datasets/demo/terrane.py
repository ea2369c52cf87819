"""An invented terrane with a planted mineral system: copper where faults cut the margins of granite.

In three dimensions it has cover over dipping beds, and at each prospect a porphyry with a shell of ore. All of it
follows from the terrane alone, so `planted` gives the truth at any place, whether it was assayed or not. Its
occurrences are thin records of the MRDS kind, beside an invented compilation of described deposits.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely
from pyproj import Transformer
from rasterio import Affine
from rasterio.features import rasterize
from scipy.ndimage import distance_transform_edt, gaussian_filter, map_coordinates

CRS = "EPSG:28354"
WEST = 400_000
NORTH = 6_700_000
CELL = 100
SHAPE = (480, 640)
TRANSFORM = Affine(CELL, 0, WEST, 0, -CELL, NORTH)
UNITS = ["Sandstone", "Shale", "Basalt", "Limestone", "Granite"]
GRANITE = UNITS.index("Granite")

PROSPECTS = 10
APART = 6000  # metres between prospects
BEDS = np.array(["Sandstone", "Basalt", "Limestone"])
BED_THICKNESS = 110
ACROSS_BEDS = np.array([0.5, 0.2, 0.84])  # their upward normal: they dip at 33 degrees

# By type: its group, its minerals from commonest to rarest, and its host rocks.
MODELS = {
    "Porphyry Cu": (
        "Intrusion-related",
        "chalcopyrite pyrite molybdenite bornite sericite magnetite chalcocite malachite gold tourmaline",
        ["granite porphyry", "granodiorite", "quartz monzonite"],
    ),
    "W skarn": (
        "Intrusion-related",
        "scheelite garnet diopside pyrrhotite fluorite molybdenite chalcopyrite epidote bismuthinite",
        ["skarn", "limestone", "granite", "marble"],
    ),
    "MVT Zn-Pb": (
        "Sediment-hosted",
        "sphalerite galena dolomite marcasite barite fluorite pyrite smithsonite cerussite",
        ["limestone", "dolostone", "reef limestone"],
    ),
    "Redbed Cu": (
        "Sediment-hosted",
        "chalcocite malachite bornite azurite hematite chalcopyrite pyrite silver",
        ["red sandstone", "sandstone", "conglomerate", "shale"],
    ),
    "VMS": (
        "Volcanic-hosted",
        "pyrite chalcopyrite sphalerite pyrrhotite chlorite magnetite galena gold barite",
        ["pillow basalt", "basalt", "chert", "shale"],
    ),
}
UNTRAINED = "colemanite ulexite borax gypsum halite"  # a borate playa, for the guard to find


@dataclass(frozen=True)
class Terrane:
    units: np.ndarray  # indexes into UNITS
    faults: np.ndarray
    favourability: np.ndarray
    alteration: np.ndarray  # around every ore body, found or not
    known_deposits: np.ndarray


def invent(rng: np.random.Generator) -> Terrane:
    rows, columns = np.indices(SHAPE)
    folded = (rows + 0.6 * columns + 45 * noise(rng, 45)) / 70
    granite = noise(rng, 24) > 0.95
    units = np.where(granite, GRANITE, folded.astype(int) % GRANITE).astype(np.uint8)
    faults = wandering_lines(rng, [*rng.normal(50, 8, 30), *rng.normal(135, 10, 14)])
    to_fault = distance_transform_edt(rasterize(faults, SHAPE, transform=TRANSFORM) == 0)
    to_margin = distance_transform_edt(granite) + distance_transform_edt(~granite)
    favourability = np.exp(-to_fault / 7 - to_margin / 10) + 0.004
    bodies = rng.choice(units.size, 130, replace=False, p=(favourability**1.5 / (favourability**1.5).sum()).ravel())
    sizes = np.bincount(bodies, rng.lognormal(0, 0.6, len(bodies)), units.size).reshape(SHAPE)
    alteration = gaussian_filter(sizes, 5) * 2 * np.pi * 5**2
    row, column = np.unravel_index(bodies[:80], SHAPE)
    return Terrane(units, faults, favourability, alteration, coordinates(column + 0.5, row + 0.5))


def noise(rng: np.random.Generator, cells: float) -> np.ndarray:
    """A smooth random field of unit variance."""
    field = gaussian_filter(rng.standard_normal(SHAPE), cells, mode="wrap")
    return (field - field.mean()) / field.std()


def scatter(rng: np.random.Generator, count: int) -> np.ndarray:
    return coordinates(rng.uniform(0, SHAPE[1], count), rng.uniform(0, SHAPE[0], count))


def wandering_lines(rng: np.random.Generator, strikes: list[float]) -> np.ndarray:
    headings = np.radians(np.array(strikes)[:, None] + rng.normal(0, 3, (len(strikes), 24)).cumsum(axis=1))
    steps = np.stack([np.sin(headings), np.cos(headings)], axis=-1) * rng.uniform(500, 1500, (len(strikes), 1, 1))
    paths = steps.cumsum(axis=1)
    return shapely.linestrings(paths - paths.mean(axis=1, keepdims=True) + scatter(rng, len(strikes))[:, None])


def coordinates(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.column_stack([WEST + x * CELL, NORTH - y * CELL])


def value_at(field: np.ndarray, places: np.ndarray) -> np.ndarray:
    positions = [(NORTH - places[:, 1]) / CELL - 0.5, (places[:, 0] - WEST) / CELL - 0.5]
    return map_coordinates(field, positions, order=1, mode="nearest")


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


def write_occurrences(folder: Path, terrane: Terrane, rng: np.random.Generator) -> None:
    compilation(rng, 200).to_csv(folder / "described-deposits.csv", index=False)
    _occurrences(terrane, rng).to_csv(folder / "occurrences.csv", index=False)


def compilation(rng: np.random.Generator, count: int) -> pd.DataFrame:
    """Well described deposits from all over an invented world."""
    types = rng.choice(list(MODELS), count)
    return pd.DataFrame(
        {
            "type": types,
            "group": [MODELS[each][0] for each in types],
            "minerals": ["; ".join(_minerals(MODELS[each][1], rng)) for each in types],
            "host_rocks": ["; ".join(rng.choice(MODELS[each][2], 2, replace=False)) for each in types],
            "longitude": rng.uniform(-180, 180, count).round(2),
            "latitude": rng.uniform(-50, 65, count).round(2),
        }
    )


def _minerals(usual: str, rng: np.random.Generator) -> list[str]:
    """Most of a type's own, and a stray or two from any other."""
    names = np.array(usual.split())
    strays = " ".join(model[1] for model in MODELS.values()).split()
    listed = names[rng.random(len(names)) < np.linspace(0.95, 0.3, len(names))]
    return list(dict.fromkeys([*listed, *rng.choice(strays, rng.integers(1, 3))]))


def _occurrences(terrane: Terrane, rng: np.random.Generator) -> pd.DataFrame:
    """Tungsten is planted where limestone nears granite, and the rest in their host rocks."""
    rock = {name: terrane.units == code for code, name in enumerate(UNITS)}
    grounds = [
        (MODELS["Porphyry Cu"][1], 60, terrane.favourability**2),
        (MODELS["W skarn"][1], 90, rock["Limestone"] * np.exp(-distance_transform_edt(terrane.units != GRANITE) / 6)),
        (MODELS["MVT Zn-Pb"][1], 50, rock["Limestone"]),
        (MODELS["Redbed Cu"][1], 50, rock["Sandstone"]),
        (MODELS["VMS"][1], 40, rock["Basalt"]),
        (UNTRAINED, 10, rock["Shale"]),
    ]
    cells = np.concatenate([rng.choice(odds.size, count, p=odds.ravel() / odds.sum()) for _, count, odds in grounds])
    lists = [_minerals(usual, rng)[: rng.choice([0, 1, 3, 4, 6])] for usual, count, _ in grounds for _ in range(count)]
    row, column = np.unravel_index(cells, SHAPE)
    x, y = coordinates(column + 0.5, row + 0.5).T
    longitude, latitude = Transformer.from_crs(CRS, "EPSG:4326", always_xy=True).transform(x, y)
    table = pd.DataFrame(
        {
            "dep_id": 10_000 + np.arange(len(cells)),
            "site_name": [f"Occurrence {n}" for n in rng.permutation(len(cells)) + 1],
            "latitude": latitude.round(5),
            "longitude": longitude.round(5),
            "ore": [", ".join(each[:3]).title().replace("Sphalerite", "Zinc Blende") for each in lists],
            "gangue": [", ".join(each[3:]).title().replace("Pyrrhotite", "Pyrhotite") for each in lists],
            "hrock_type": np.where(rng.random(len(cells)) < 0.6, np.array(UNITS)[terrane.units[row, column]], ""),
        }
    )
    return table.sort_values("site_name")
