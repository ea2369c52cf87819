"""Twenty million rows in SARIG's layout, read through the gate, beside libraries that only parse them."""

import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.csv

import gossan
from benchmarks.projects import run_gossan, write_project
from gossan.flows import pipeline
from gossan.tasks import sources
from gossan.tasks.fetching import OUTLINES, fetch

ANALYTES = """Ag Al2O3 As Au Ba Bi CaO Cd Ce Co Cr Cu Fe Fe2O3 K2O La Li LOI MgO Mn Mo Nb Ni P Pb Rb S Sb Sc SiO2 Sn Sr
Th Ti U V W Y Zn Zr"""
COLUMNS = """SAMPLE_NO SAMPLE_SOURCE_CODE SAMPLE_SOURCE ROCK_GROUP_CODE ROCK_GROUP LITHO_CODE LITHO_CONF LITHOLOGY_NAME
LITHO_MODIFIER MAP_SYMBOL STRAT_CONF STRAT_NAME COLLECTED_BY COLLECTORS_NUMBER COLLECTED_DATE DRILLHOLE_NUMBER DH_NAME
DH_DEPTH_FROM DH_DEPTH_TO SITE_NO EASTING_GDA2020 NORTHING_GDA2020 ZONE_GDA2020 LONGITUDE_GDA2020 LATITUDE_GDA2020
LONGITUDE_GDA94 LATITUDE_GDA94 SAMPLE_ANALYSIS_NO OTHER_ANALYSIS_ID ANALYSIS_TYPE_DESC LABORATORY CHEM_CODE VALUE UNIT
CHEM_METHOD_CODE CHEM_METHOD_DESC"""
ELEMENTS, HEADER = ANALYTES.split(), COLUMNS.split()
SAMPLES_AT_ONCE = 25_000


def write_archive(file: Path, rows: int) -> None:
    """Seven samples in ten are from drillholes, twenty to a hole. A tenth of results are censored, and a few bad."""
    rng = np.random.default_rng(0)
    with file.open("wb") as stream:
        for first in range(0, rows // len(ELEMENTS), SAMPLES_AT_ONCE):
            sample = np.arange(first, first + SAMPLES_AT_ONCE)
            drilled = sample // 20 % 10 < 7
            place = rng.uniform([129, -38], [141, -26], (len(sample), 2))[
                np.where(drilled, sample // 20 * 20, sample) - first
            ]
            surface = rng.choice(["Soil", "Rock outcrop / float"], len(sample))
            longitude, latitude = place.round(7).T
            samples = pl.DataFrame({
                "SAMPLE_NO": sample, "SITE_NO": sample + 10**6, "SAMPLE_ANALYSIS_NO": sample + 10**6,
                "SAMPLE_SOURCE": np.where(drilled, "Drill cuttings", surface),
                "DRILLHOLE_NUMBER": pl.Series(sample // 20).set(pl.Series(~drilled), None),
                "LONGITUDE_GDA2020": longitude, "LATITUDE_GDA2020": latitude,
                "LONGITUDE_GDA94": longitude, "LATITUDE_GDA94": latitude,
                "EASTING_GDA2020": (longitude * 4000).round(2), "NORTHING_GDA2020": (latitude * -2e5).round(2),
                "CHEM_METHOD_CODE": rng.choice(["IC3E", "IC3M", "XRF1", "FA50/AAS"], len(sample)),
            })  # fmt: skip
            table = samples.join(pl.DataFrame({"CHEM_CODE": ELEMENTS}), how="cross", maintain_order="left_right")
            value = pl.Series(rng.lognormal(1, 0.7, len(table)).round(2))
            fixed = {
                "SAMPLE_SOURCE_CODE": "CT", "COLLECTED_BY": "EXAMPLE MINERALS LTD.", "COLLECTED_DATE": "08/01/2007",
                "ZONE_GDA2020": "53", "ANALYSIS_TYPE_DESC": "GEOCHEMISTRY", "LABORATORY": "Example Laboratories, S.A.",
                "CHEM_METHOD_DESC": "Four-acid digest of a 0.25 g charge, with ICP determination.",
            }  # fmt: skip
            table = table.with_columns(
                VALUE=pl.when(value < 1.1)
                .then(pl.lit("<1.1"))
                .when(value > 40)
                .then(pl.lit("see report"))
                .otherwise(value.cast(pl.String)),
                UNIT=pl.when(pl.col("CHEM_CODE").str.contains("O")).then(pl.lit("%")).otherwise(pl.lit("ppm")),
            )
            columns = [
                pl.col(name) if name in table else pl.lit(fixed.get(name), pl.String).alias(name) for name in HEADER
            ]
            table.select(columns).write_csv(stream, include_header=not first)


def parse_with_arrow(file: Path) -> int:
    text = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(HEADER, pa.string()))
    return sum(map(len, pyarrow.csv.open_csv(file, convert_options=text)))


def parse_with_polars(file: Path) -> int:
    return sum(map(len, pl.scan_csv(file, infer_schema=False).collect_batches()))


def validate(file: Path) -> Callable[[], int]:
    """Reading and gating alone, which is the part of a run that grows with the rows."""
    request = pipeline.Request(file)
    project = request.project()
    releases = request.releases(project)
    with releases.writing():
        run = request.begin(project, releases)
        area = sources.area(run, "", fetch(run, OUTLINES))
    fetched = fetch(run, "sarig")
    shutil.rmtree(run.cache().root)
    import great_expectations  # noqa: F401  (as the peers' imports are not timed either)

    return lambda: sources.ingest(run, "sarig", area, fetched).record.rows["usable"]


def timed(work: Callable[..., int], *arguments: Any) -> tuple[float, int]:
    start = time.perf_counter()
    rows = work(*arguments)
    return time.perf_counter() - start, rows


def main(rows: int = 20_000_000) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        write_archive(archive := Path(scratch, "sarig_rs_chem_exp.csv"), rows)
        grid = {"crs": "EPSG:3107", "cell": 5000, "area": [300_000, 1_250_000, 1_700_000, 2_750_000]}
        gate = {"range": [0, 1e6]}  # every element has the same values here, which no real medium could
        sources = {"sarig": {"kind": "geochem", "path": archive.name, "gate": gate}}
        file = write_project(Path(scratch), {"name": "sarig", "grid": grid, "sources": sources})
        whole = run_gossan(file)
        layers = len(gossan.open_release(Path(scratch, "out")).cube)
        seconds, validated = timed(validate(file))
        print(f"SARIG, {validated:,} rows in {archive.stat().st_size / 1e9:.1f} GB: validated in {seconds:.1f} s")
        for name, parse in (("Arrow, which Gossan parses with,", parse_with_arrow), ("Polars", parse_with_polars)):
            alone, parsed = timed(parse, archive)
            assert parsed == validated
            print(f"  {name} only parses them in {alone:.1f} s: Gossan takes {seconds / alone:.1f}x that (target 3x)")
        print(f"  The whole run, to {layers} layers: {whole.seconds:.1f} s and {whole.peak_mb:.0f} MB (target 2,000)")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
