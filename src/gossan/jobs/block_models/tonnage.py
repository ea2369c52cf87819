"""Tonnes of each rock type, split by distance from drilling. There is no row of totals, so a column can be summed."""

import numpy as np
import polars as pl

from gossan.jobs.block_models.scoring import Site, Totals
from gossan.models.blocks.model import FittedBlockModel

TONNAGE = "tonnage.csv"


def tonnage(totals: Totals, model: FittedBlockModel, site: Site, densities: np.ndarray) -> pl.DataFrame:
    """`tonnes` gives each block wholly to its likeliest rock, and `expected_tonnes` shares it by probability."""
    rock, band = np.indices(totals.blocks.T.shape).reshape(2, -1)
    blocks, weight = totals.blocks[band, rock], site.layout.volume * densities[rock]
    grades = totals.grades[:, band, rock] / np.where(blocks, blocks, np.nan)
    columns = {
        "rock_type": np.array(model.rocks)[rock],
        "distance_from": np.r_[0.0, site.bands][band],
        "distance_to": np.r_[site.bands, np.nan][band],
        "blocks": blocks.astype(int),
        "volume_m3": (blocks * site.layout.volume).round(3),
        "density": densities[rock],
        "tonnes": (blocks * weight).round(3),
        "expected_tonnes": (totals.expected[band, rock] * weight).round(),
    }
    means = {f"{name}_ppm": pl.Series(each).round_sig_figs(5) for name, each in zip(model.grades, grades, strict=True)}
    return pl.DataFrame(columns | means).fill_nan(None)
