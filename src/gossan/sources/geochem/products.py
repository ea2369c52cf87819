"""What a release holds of a geochemistry source, beside its layers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import polars as pl
import shapely

from gossan.config.geochem import Geochem
from gossan.datasets.geochem.results import Results
from gossan.datasets.geometry import transformer
from gossan.grid import Grid
from gossan.sources.geochem.anomalies import list_anomalies, measure, score_columns
from gossan.sources.geochem.levelling import SeriesStep
from gossan.sources.geochem.quality import QAQC
from gossan.sources.geochem.reduction import GeochemFit, geology_of, reduction
from gossan.sources.geochem.report import Report
from gossan.sources.geochem.samples import SampleTable, write_samples
from gossan.sources.protocol import Fit, Source
from gossan.store.files import read_json, write_json
from gossan.store.layers import Layer
from gossan.store.packages import VectorLayer, write_package
from gossan.validations.quality_control import QualityReport


def write_products(source: Source[Geochem], layers: Sequence[Layer], fit: Fit, out: Path) -> None:
    folder = source.readings[source.name]
    reduced = reduction(source, folder, cast(GeochemFit, source.frozen_fit()))
    media = read_json(reduced / "plan.json")["media"]
    steps = {name: [SeriesStep(*each) for each in own] for name, own in read_json(reduced / "steps.json").items()}
    quality = QualityReport.model_validate_json((folder / QAQC).read_bytes())
    report = Report(source, layers, fit, media, steps, quality)
    results = Results.load(folder)
    units_at = geology_of(source)
    tables = []
    listed = []
    for medium, elements in media.items():
        samples = SampleTable.of(results, reduced, medium, elements)
        departures = measure(samples, source.settings, units_at and units_at(samples.positions))
        listed.append(list_anomalies(samples, departures, source.settings, source.grid.whole))
        tables.append(samples.table.with_columns(**score_columns(departures)))
        report.add(samples, departures)
    write_samples(out / "samples.parquet", tables, source.grid)
    anomalies = _ranked(pl.concat(listed), source.grid)
    points = VectorLayer(anomalies, shapely.points(anomalies["x", "y"].to_numpy().reshape(-1, 2)), "Point")
    write_package(out / "anomalies.gpkg", source.grid.crs, {"anomalies": points})
    write_json(out / QAQC, quality.model_dump())
    write_json(out / "levelling.json", _levelling(report, steps))
    report.write(out / "report.html", anomalies)


def _ranked(anomalies: pl.DataFrame, grid: Grid) -> pl.DataFrame:
    anomalies = anomalies.sort("score", descending=True, maintain_order=True).with_row_index("rank", 1)
    x, y = grid.coordinates(anomalies["x"].to_numpy(), anomalies["y"].to_numpy())
    longitude, latitude = transformer(grid.crs, "EPSG:4326").transform(x, y)
    return anomalies.with_columns(
        pl.col("rank").cast(pl.Int64),
        x=x.round(2),
        y=y.round(2),
        longitude=longitude.round(6),
        latitude=latitude.round(6),
    )


def _levelling(report: Report, steps: dict[str, list[SeriesStep]]) -> dict[str, Any]:
    return {
        name: {"factors": [each._asdict() for each in report.factors(name)], "steps": [each._asdict() for each in own]}
        for name, own in steps.items()
    }
