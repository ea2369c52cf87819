"""From one element's results in one medium to one value, a logarithm of ppm, for each cell with samples."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from gossan.config.geochem import Geochem
from gossan.datasets.geochem.analytes import ORE_GRADE, OXIDES, is_partial
from gossan.datasets.geochem.layout import Censor
from gossan.datasets.geochem.results import Results, reconciled
from gossan.features.censoring import fit_stand_ins, stand_ins
from gossan.features.levelling import border_links, geology_links, level, neighbouring_pairs
from gossan.grid import Grid
from gossan.store.fingerprints import fingerprint

WIDEST_HOLE = 3000  # metres; beyond this, two holes share a name
PLACE = ["x", "y"]


@dataclass
class Reducer:
    settings: Geochem
    results: Results
    grid: Grid
    units_at: Callable[[np.ndarray], np.ndarray] | None
    _pairs: dict[str, np.ndarray] = field(default_factory=dict)  # elements mostly share their samples

    def cells(self, element: str, found: pl.DataFrame, fit: dict[str, Any]) -> pl.DataFrame:
        """`cell`, `x`, `y` and `value`. Statistics already in `fit` are kept, and the rest are added to it."""
        found = reconciled(found, element, self.results.methods, [*PLACE, "hole", "sample"])
        sites = self._sites(self._imputed(found, fit))
        if self.settings.level:
            sites = self._levelled(sites, ORE_GRADE[element], fit.setdefault("shifts", {}))
        if sites["method"].n_unique() > 1:
            sites = self._by_best_method(sites, fit)
        if sites["batch"].n_unique() > 1 or sites["method"].n_unique() > 1:
            sites = sites.group_by(PLACE).agg(pl.col("value").mean())
        cell = pl.col("y").floor().cast(pl.Int64) * 2**32 + pl.col("x").floor().cast(pl.Int64)
        return sites.group_by(cell=cell).agg(pl.col(*PLACE, "value").cast(pl.Float64).mean().cast(pl.Float32))

    def _imputed(self, found: pl.DataFrame, fit: dict[str, Any]) -> pl.DataFrame:
        """A result with no stated limit is taken to be below the smallest value that the element has."""
        floor = fit.setdefault("floor", found["ppm"].min())
        ppm, below = found["ppm"].fill_null(floor).to_numpy().astype(float), (found["censor"] < 0).to_numpy()
        if below.any():
            if "stand_ins" not in fit:
                fit["stand_ins"] = fit_stand_ins(ppm, below)
            ppm[below] = stand_ins(ppm[below], fit["stand_ins"])
        return found.with_columns(value=np.log(ppm).astype(np.float32))

    def _sites(self, found: pl.DataFrame) -> pl.DataFrame:
        """One row for each place, campaign and method. Repeats are averaged, and a hole counts once."""
        value = pl.col("value").cast(pl.Float64)
        drilled = pl.col("hole") > 0
        if found["hole"].max():
            x, y = (pl.col(axis).cast(pl.Float64) for axis in PLACE)
            holes = (
                found.filter(drilled)
                .group_by("hole", "batch")
                .agg(x.mean().cast(pl.Float32), y.mean().cast(pl.Float32), span=x.max() - x.min() + y.max() - y.min())
            )
            holes = holes.filter(pl.col("span").is_between(0, WIDEST_HOLE / self.grid.cell, "right"))
            found = found.update(holes.drop("span"), on=["hole", "batch"]) if len(holes) else found
        summary = (
            pl.when(drilled.any()).then(value.max()).otherwise(value.mean())
            if self.settings.holes == "max"
            else value.mean()
        )
        measured = (pl.col("censor") == Censor.MEASURED).any()
        return found.group_by(*PLACE, "batch", "method").agg(summary.cast(pl.Float32), measured=measured)

    def _levelled(self, sites: pl.DataFrame, ore_grade: float, shifts: dict[str, float]) -> pl.DataFrame:
        """An oxide is in its element's series. A campaign's ore-grade methods are not compared with background."""
        batches, methods = self.results.batches, self.results.methods
        kinds = sites["batch", "method"].unique().rows()
        kinds.sort(key=lambda kind: (batches[kind[0]].campaign, methods[kind[1]]))
        series = [f"{batches[batch].campaign} | {_less_oxide(methods[method])}".strip(" |") for batch, method in kinds]
        names = list(dict.fromkeys(series))
        if len(names) > 1 or shifts:
            numbered = pl.DataFrame(kinds, {"batch": pl.UInt32, "method": pl.UInt32}, orient="row").with_columns(
                series=pl.Series(series, dtype=pl.Enum(names)).to_physical().cast(pl.UInt32)
            )
            sites = sites.join(numbered, ["batch", "method"])
        if unknown := [name for name in names if name not in shifts]:
            known = np.array([shifts.get(name, np.nan) for name in names])
            fitted = self._fit_shifts(_comparable(sites, ore_grade), known) if len(names) > 1 else [0.0]
            shifts |= {
                name: round(float(shift), 4) for name, shift in zip(names, fitted, strict=True) if name in unknown
            }
        if not any(applied := [shifts[name] for name in names]):
            return sites
        return sites.with_columns(pl.col("value") + pl.lit(pl.Series(applied, dtype=pl.Float32)).gather("series"))

    def _fit_shifts(self, sites: pl.DataFrame, known: np.ndarray) -> np.ndarray:
        xy, series = sites[PLACE].to_numpy().astype(float), sites["series"].to_numpy().astype(np.int64)
        values = sites["value"].to_numpy().astype(float)
        if (key := fingerprint(xy, series)) not in self._pairs:
            self._pairs[key] = neighbouring_pairs(xy, series)
        geology = geology_links(self.units_at(xy), series, values) if self.units_at else None
        sizes = np.bincount(series, minlength=len(known))
        return level(sizes, known, border_links(self._pairs[key], series, values), geology)

    def _by_best_method(self, sites: pl.DataFrame, fit: dict[str, Any]) -> pl.DataFrame:
        """At each place, a measurement before a censored result, and then the preferred method."""
        methods = self.results.methods
        records = sites.group_by("method").agg(pl.col("measured").sum()).rows()
        found = sorted((is_partial(methods[method]), -count, methods[method]) for method, count in records)
        order = fit["methods"] = list(dict.fromkeys([*fit.get("methods", []), *(name for *_, name in found)]))
        preferred = [name for wish in self.settings.methods for name in order if wish.upper() in name.upper()]
        ranks = {name: n for n, name in reversed(list(enumerate(preferred + order)))}
        rank = pl.lit(pl.Series([ranks.get(name, 0) for name in methods])).gather("method") - 2**20 * pl.col("measured")
        return sites.filter(rank == rank.min().over(PLACE))


def _less_oxide(method: str) -> str:
    return " ".join(word for word in method.split() if word not in (*OXIDES, "TOTAL"))


def _comparable(sites: pl.DataFrame, ore_grade: float) -> pl.DataFrame:
    """One value for each place in each series, less the methods that a campaign kept for its richest samples."""
    rich = pl.col("value").median().over("series") > np.log(ore_grade)
    sites = sites.with_columns(rich=rich).filter(~pl.col("rich") | pl.col("rich").all().over("batch"))
    sites = sites.sort(*PLACE, "series", "measured", "method")
    return sites.unique([*PLACE, "series"], keep="last", maintain_order=True)
