"""A job's published files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gossan.features.intercepts import Metres, further_potential, intercepts
from gossan.jobs.core_grades.core import Core
from gossan.jobs.core_grades.elements import Element
from gossan.jobs.core_grades.presentation import page_data
from gossan.jobs.core_grades.scoring import SCORED, ZARR, Predictions, predict
from gossan.jobs.outputs import add_metrics, write_csv
from gossan.jobs.protocol import Job
from gossan.models.splitters import FEWEST_GROUPS
from gossan.reports.core_grades import write_report
from gossan.store.arrays import CODEC
from gossan.validations.core_grades import predictions_gate

INTERVALS, POTENTIAL, INTERCEPTS = "intervals.parquet", "potential.csv", "intercepts.csv"
FILES = (INTERVALS, f"{ZARR}/.zmetadata", POTENTIAL, INTERCEPTS, SCORED)
CHUNK = 2**18


def produce(job: Job, name: str, core: Core, elements: Sequence[Element], folder: Path, earlier: Path | None) -> None:
    predictions, scored = predict(job.workers, core, folder, earlier)
    impossible = np.count_nonzero(~((predictions.exceedance >= 0) & (predictions.exceedance <= 1)))
    unplaced = np.count_nonzero(np.isnan(core.places).any(axis=1))
    job.gates.require(predictions_gate(name, {"impossible": impossible, "unplaced": unplaced}))
    logs = _logs(core, elements, predictions)
    _intervals(core, elements, logs).write_parquet(folder / INTERVALS, compression="lz4", metadata=_crs(core))
    _write_zarr(folder / ZARR, core, elements, predictions)
    potential = pl.DataFrame([row for each in elements for row in _potential(each, logs[each.name])])
    ranked = pl.concat(_intercepts(core, each, logs[each.name]) for each in elements)
    write_csv(folder / POTENTIAL, potential)
    write_csv(folder / INTERCEPTS, ranked)
    sizes = {"holes": len(core.holes), "metres": len(core.rows), "novel_metres": int(predictions.novel.sum())}
    scans = sizes | {"holes_scored": scored, "unmatched": core.unmatched}
    metrics = add_metrics(folder, {"scans": scans, "potential": potential.to_dicts()})
    write_report(
        folder, metrics, page_data(core, elements, logs, ranked), project=job.project, job=name, fewest=FEWEST_GROUPS
    )


def _logs(core: Core, elements: Sequence[Element], predictions: Predictions) -> dict[str, Metres]:
    tops = np.cumsum([len(each.classes.bounds) for each in elements]) - 1
    return {
        each.name: Metres(
            core.position, each.assayed.astype("i1"), called, predictions.exceedance[top], predictions.novel
        )
        for each, called, top in zip(elements, predictions.grade_class, tops, strict=True)
    }


def _intervals(core: Core, elements: Sequence[Element], logs: dict[str, Metres]) -> pl.DataFrame:
    columns: dict[str, Any] = {"hole": core.names, "depth_from": core.depth_from, "depth_to": core.depth_from + 1}
    columns |= dict(zip("xyz", core.places.T, strict=True)) | {"novel": logs[elements[0].name].novel}
    for each in elements:
        names = pl.Series(each.class_names, dtype=pl.Enum(each.class_names))
        columns[f"{each.name}_assay"] = pl.Series(each.grades, nan_to_null=True)
        columns[f"{each.name}_class"] = names.gather(logs[each.name].called)
        columns[f"{each.name}_probability"] = logs[each.name].probability
    return pl.DataFrame(columns)


def _crs(core: Core) -> dict[str, str]:
    return {"crs": core.drillholes.crs or "local"}


def _write_zarr(store: Path, core: Core, elements: Sequence[Element], predictions: Predictions) -> None:
    import xarray as xr

    by_element, classes = ("element", "interval"), {each.name: each.class_names for each in elements}
    dataset = xr.Dataset(
        {
            "exceedance": (("cutoff", "interval"), predictions.exceedance, {"long_name": "probability of reaching it"}),
            "grade_class": (by_element, predictions.grade_class, {"classes": classes}),
            "assay": (by_element, np.array([each.grades for each in elements], np.float32), {"units": "ppm"}),
            "novel": ("interval", predictions.novel),
        },
        {
            "element": np.array(list(classes), object),
            "cutoff_element": ("cutoff", np.array([each.name for each in elements for _ in each.cutoffs], object)),
            "cutoff_ppm": ("cutoff", np.concatenate([each.cutoffs for each in elements])),
            "hole": ("interval", np.array(core.holes, object)[core.hole]),
            "depth_from": ("interval", core.depth_from, {"units": "m"}),
            **{axis: ("interval", values, {"units": "m"}) for axis, values in zip("xyz", core.places.T, strict=True)},
        },
        _crs(core),
    )
    encoding = {
        name: {"chunks": [*[1] * (each.ndim - 1), min(CHUNK, each.shape[-1])], "compressors": [CODEC]}
        for name, each in dataset.variables.items()
    }
    dataset.to_zarr(store, zarr_format=2, consolidated=True, encoding=encoding)


def _potential(element: Element, metres: Metres) -> list[dict[str, Any]]:
    return [
        {"element": element.name, "class": element.class_names[n], "cutoff_ppm": cutoff} | further_potential(metres, n)
        for n, cutoff in enumerate(element.cutoffs.tolist(), 1)
    ]


def _intercepts(core: Core, element: Element, metres: Metres) -> pl.DataFrame:
    found = intercepts(metres, len(element.classes.bounds))
    first, last = found.pop("first"), found.pop("last")
    top, bottom = core.depth_from[first], core.depth_from[last] + 1
    table = pl.DataFrame(
        {"rank": np.arange(len(first)) + 1, "hole": core.names.gather(first)}
        | {"depth_from": top, "depth_to": bottom, "length": bottom - top}
        | {name: values.round(3) for name, values in found.items()}
        | dict(zip("xyz", core.places[(first + last) // 2].round(1).T, strict=True))
    )
    return table.insert_column(0, pl.lit(element.name).alias("element"))
