"""Tonnes, grade and metal in the blocks that drilling supports: by rock, above cut-offs, and by class of support."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from gossan.datasets.drillholes.holes import PPM_IN
from gossan.jobs.block_models.deposit import COUNTED, SUPPORT, BlockTotals, Deposit, ElementTotals
from gossan.jobs.block_models.metrics import SupportClass
from gossan.models.blocks.grades import CUTOFFS, above, unsmoothed

ALL_ROCKS = "all"
GRAMS_IN = {"t": 1e6, "oz": 31.1034768}
DECADES = 3  # of cut-offs, below the richest block
FEWEST_TESTED = 20  # hidden samples, for an accuracy
RANGED = ("tonnes", "metal")
GRADE_TONNAGE_COLUMNS = {
    **dict.fromkeys(["element", "rock_type", "unit", "metal_unit"], pl.String),
    **dict.fromkeys(["cutoff", "tonnes", "grade", "metal"], pl.Float64),
    **{f"{name}_{end}": pl.Float64 for name in RANGED for end in ("low", "high", "unsmoothed")},
}


def tonnage(totals: BlockTotals, deposit: Deposit, bands: np.ndarray) -> pl.DataFrame:
    """By rock, support and distance from drilling. There is no row of totals, so a column can be summed.

    `tonnes` gives each block wholly to its likeliest rock, and `expected_tonnes` shares it by probability.
    """
    filled = totals.blocks.sum(axis=2) > 0
    filled[0, 0] = True  # so that every rock is listed
    rock, support, band = np.nonzero(np.broadcast_to(filled, (len(deposit.densities), *filled.shape)))
    cells = support, band, rock
    blocks = totals.blocks[cells]
    weight = deposit.layout.volume * deposit.densities[rock]
    expected = totals.expected[cells] * weight
    columns = {
        "rock_type": np.array(deposit.samples.rocks)[rock],
        "distance_from": np.r_[0.0, bands][band],
        "distance_to": np.r_[bands, np.nan][band],
        "blocks": blocks,
        "volume_m3": (blocks * deposit.layout.volume).round(3),
        "density": deposit.densities[rock],
        "tonnes": (blocks * weight).round(3),
        "expected_tonnes": expected.round(),
    }
    for name, each in totals.elements.items():
        graded = np.where(each.assayed[rock] & _measured(deposit, name)[rock] & (expected > 0), expected, np.nan)
        columns[f"{name}_ppm"] = pl.Series(each.metal[cells] / graded).round_sig_figs(5).to_numpy()
    return pl.DataFrame(columns | {"support": np.array(SUPPORT)[support]}).fill_nan(None)


def _measured(deposit: Deposit, element: str) -> np.ndarray:
    """Which rocks have an assay, and not only the zeros that were assumed."""
    samples = deposit.samples
    known = ~np.isnan(samples.assays[:, samples.elements.index(element)])
    return np.isin(np.arange(len(samples.rocks)), samples.labels[known])


def grade_tonnage(totals: BlockTotals, deposit: Deposit, held_out: Mapping[str, np.ndarray]) -> pl.DataFrame:
    """For each element, all rocks and then each: what lies at or above each cut-off, in the assays' units."""
    tables = [pl.DataFrame(schema=GRADE_TONNAGE_COLUMNS)]
    for name, each in totals.elements.items():
        tables += _curves(name, each, deposit, held_out)
    order = ["element", "rock_type", "cutoff", "tonnes", "grade", "unit", "metal", "metal_unit"]
    return pl.concat(tables, how="diagonal").select(*order, pl.exclude(order)).fill_nan(None)


def _curves(
    element: str, totals: ElementTotals, deposit: Deposit, held_out: Mapping[str, np.ndarray]
) -> list[pl.DataFrame]:
    unit = deposit.units[element]
    metal_unit = "oz" if unit in ("g/t", "oz/t") else "t"
    sums = above(np.concatenate([totals.by_grade, totals.by_grade.sum(axis=0, keepdims=True)]))
    untested = np.full((2, 2, len(sums), len(CUTOFFS)), np.nan)
    ranges = held_out.get(f"{element} ranges", untested)
    variances = held_out.get(f"{element} variances", untested[0, 0, :-1, 0])
    scattered = np.array([*map(unsmoothed, totals.by_grade, variances)])
    scattered = np.concatenate([scattered, scattered.sum(axis=0, keepdims=True)])
    richest = CUTOFFS[sums[-1, 0] > 0].max(initial=0)
    listed = (CUTOFFS == 0) | (richest / 10**DECADES <= CUTOFFS)
    curves = []
    for rock in [-1, *np.flatnonzero(_measured(deposit, element))]:
        steps = np.flatnonzero(listed & (sums[rock, 0] >= 1))
        tonnes, grams = sums[rock][:, steps]
        figures = {"tonnes": tonnes, "metal": grams / GRAMS_IN[metal_unit], "grade": grams / tonnes / PPM_IN[unit]}
        for n, name in enumerate(RANGED):
            low, high = ranges[:, n, rock, steps]
            figures[f"{name}_low"] = figures[name] * np.minimum(low, 1)
            most = figures[name] * np.maximum(high, 1)
            figures[f"{name}_high"] = np.minimum(most, np.fmin.accumulate(most))  # a higher cut-off cannot hold more
        figures["tonnes_unsmoothed"] = scattered[rock, 0, steps]
        figures["metal_unsmoothed"] = scattered[rock, 1, steps] / GRAMS_IN[metal_unit]
        curve = pl.DataFrame({"cutoff": CUTOFFS[steps] / PPM_IN[unit], **figures}).select(pl.all().round_sig_figs(6))
        names = {"element": element, "rock_type": [*deposit.samples.rocks, ALL_ROCKS][rock]}
        labels = names | {"unit": unit, "metal_unit": metal_unit}
        curves.append(curve.with_columns(**{column: pl.lit(label) for column, label in labels.items()}))
    return curves


def support_classes(totals: BlockTotals, deposit: Deposit, held_out: Mapping[str, np.ndarray]) -> list[SupportClass]:
    def means(key: str, number: int) -> tuple[int, list[float | None]]:
        """Of the hidden samples whose distance from other holes puts them in this class."""
        by_metre = held_out[key]
        inside = np.searchsorted(deposit.support_limits, np.arange(by_metre.shape[1])) == number
        count, *sums = by_metre[:, inside].sum(axis=1).tolist()
        return int(count), [each / count if count >= FEWEST_TESTED else None for each in sums]

    classes = []
    for number in range(COUNTED):
        samples, (accuracy, control) = means("rocks", number)
        squares = {name: means(key, number)[1][0] for name in totals.elements if (key := f"{name} errors") in held_out}
        classes.append(
            SupportClass(
                name=SUPPORT[number],
                within=deposit.support_limits[number],
                blocks=totals.blocks[number].sum(),
                tonnes=(totals.blocks[number] @ deposit.densities).sum() * deposit.layout.volume,
                samples=samples,
                accuracy=accuracy,
                control=control,
                grade_error={name: None if square is None else square**0.5 for name, square in squares.items()},
            )
        )
    return classes
