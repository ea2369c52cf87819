"""An invented compilation of described deposits, and the terrane's occurrences as thin records of the MRDS kind."""

from pathlib import Path

import numpy as np
import pandas as pd
from pyproj import Transformer
from scipy.ndimage import distance_transform_edt

from gossan.datasets.demo.terrane import CRS, GRANITE, SHAPE, UNITS, Terrane, coordinates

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


def write(folder: Path, terrane: Terrane, rng: np.random.Generator) -> None:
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
    names, strays = np.array(usual.split()), " ".join(model[1] for model in MODELS.values()).split()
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
