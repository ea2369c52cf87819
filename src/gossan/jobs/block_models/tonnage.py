"""Tonnes of each rock type."""

import numpy as np
import polars as pl

from gossan.jobs.block_models.records import BlockTotals, Deposit


def tonnage(totals: BlockTotals, deposit: Deposit, bands: np.ndarray) -> pl.DataFrame:
    """By rock and by distance from drilling. There is no row of totals, so a column can be summed.

    `tonnes` gives each block wholly to its likeliest rock, and `expected_tonnes` shares it by probability.
    """
    rock, band = np.indices(totals.blocks.T.shape).reshape(2, -1)
    blocks = totals.blocks[band, rock]
    weight = deposit.layout.volume * deposit.densities[rock]
    columns = {
        "rock_type": np.array(deposit.samples.rocks)[rock],
        "distance_from": np.r_[0.0, bands][band],
        "distance_to": np.r_[bands, np.nan][band],
        "blocks": blocks.astype(int),
        "volume_m3": (blocks * deposit.layout.volume).round(3),
        "density": deposit.densities[rock],
        "tonnes": (blocks * weight).round(3),
        "expected_tonnes": (totals.expected[band, rock] * weight).round(),
    }
    means = {
        f"{name}_ppm": pl.Series(sums[band, rock] / np.where(blocks, blocks, np.nan)).round_sig_figs(5)
        for name, sums in totals.grades.items()
    }
    return pl.DataFrame(columns | means).fill_nan(None)
