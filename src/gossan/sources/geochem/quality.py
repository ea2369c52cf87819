"""Put a source's results through quality control, and set aside those of the batches that fail."""

from pathlib import Path
from typing import Any

import polars as pl

from gossan.config.geochem import Quality
from gossan.datasets.geochem.analytes import ELEMENTS
from gossan.datasets.geochem.layout import Role
from gossan.datasets.geochem.register import SampleRegister
from gossan.datasets.geochem.results import Results
from gossan.datasets.tables import ROW
from gossan.datasets.tables.table import simplified
from gossan.errors import InputError, suggestion
from gossan.store.manifest import Check
from gossan.validations.gates import check
from gossan.validations.quality_control import BATCH_PASSED, FEW_FAIL, Judgement, QualityReport, named_standards
from gossan.validations.rows import Audit

QAQC = "qaqc.json"
STANDARDS = "standards.parquet"  # the sound results of named standards, for levelling


def control_quality(
    results: Results, register: SampleRegister, settings: Quality, files: dict[Path, str], audit: Audit
) -> tuple[list[Check], int]:
    """The gate's checks, and how many rows had a result set aside."""
    paths = list(files)
    reports = []
    summaries: list[dict[str, Any]] = []
    standards = []
    set_aside = [pl.DataFrame(schema={"file": pl.UInt32, ROW: pl.Int64})]
    controls = register.controls()
    _require_certified_standards(settings, controls, next(iter(files.values())))
    for element, found in results.by_element(ELEMENTS if register.has_checks else []):
        failed = []
        for (method,), own in _with_controls(element, found, results, register, controls).items():
            if own["role"].max() != Role.SAMPLE:
                judgement = Judgement(element, method, own, settings, list(files.values()))
                reports.append(judgement.report())
                summaries += judgement.summaries()
                failed.append(judgement.quarantined())
                sound = judgement.standards.filter(~pl.col("failed").fill_null(False), pl.col("censor") == 0)
                standards.append(sound.select("campaign", "method", "material", "ppm", element=pl.lit(element)))
        if failed and len(bad := pl.concat(failed).sort("file", ROW)):
            results.set_aside(element, bad["record"].to_numpy())
            set_aside.append(bad.select("file", pl.col(ROW).cast(pl.Int64)))
            value = pl.format("{} ppm", pl.col("ppm").round_sig_figs(6))
            for (file,), rows in bad.partition_by("file", as_dict=True).items():
                audit.quarantine(paths[file], BATCH_PASSED, rows.select(ROW, column=pl.lit(element), value=value))
    (results.folder / QAQC).write_text(QualityReport(elements=reports).model_dump_json(), encoding="utf-8")
    if standards:
        pl.concat(standards).drop_nulls("material").write_parquet(results.folder / STANDARDS)
    return check(summaries or [{"excess": 0}], [FEW_FAIL]) if reports else [], pl.concat(set_aside).n_unique()


def _with_controls(
    element: str, found: pl.DataFrame, results: Results, register: SampleRegister, controls: pl.DataFrame | None
) -> dict[Any, pl.DataFrame]:
    """By method, the element's results for samples and controls alike."""
    batches = pl.DataFrame(results.batches, ["medium", "campaign"], orient="row")[found["batch"]]
    found = found.select(
        "entry", "ppm", "censor", ROW, record=pl.int_range(pl.len()), method=pl.Series(results.methods)[found["method"]]
    )
    parts = [found.hstack(batches).join(register.samples(), "entry")]
    if controls is not None:
        parts.append(controls.filter(element=ELEMENTS.index(element)))
    return dict(sorted(pl.concat(parts, how="diagonal_relaxed").partition_by("method", as_dict=True).items()))


def _require_certified_standards(settings: Quality, controls: pl.DataFrame | None, file: str) -> None:
    """A certificate that matches no standard would check nothing."""
    found = pl.Series() if controls is None else named_standards(controls, settings)["material"]
    names = sorted(set(found.drop_nulls()))
    for name in settings.certified:
        if simplified(name) not in map(simplified, names):
            remedy = suggestion(name, names) if len(names) else "Name the column of standards under 'quality'."
            raise InputError(file, f"has no standard called '{name}', which 'certified' lists", remedy)
