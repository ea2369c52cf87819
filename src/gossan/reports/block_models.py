"""A block model's report."""

from itertools import pairwise
from pathlib import Path
from typing import Any

from gossan.reports.pages import write_job_report

UNITS = {"Mt": 1e6, "kt": 1e3, "t": 1}


def finding(metrics: dict[str, Any]) -> str:
    validation = metrics["validation"]
    low, high = validation["gain"]
    verdict = "beats" if low > 0 else "does not beat" if high < 0 else "does not clearly beat"
    return (
        f"The model {verdict} the nearest sample: with whole holes held out, it names the rock rightly along "
        f"{validation['model']['accuracy']:.0%} of {metrics['training']['holes']} holes' logs, against "
        f"{validation['nearest']['accuracy']:.0%}."
    )


def write_report(
    folder: Path,
    metrics: dict[str, Any],
    data: dict[str, Any],
    tonnage: list[dict[str, Any]],
    distances: list[float],
    **about: Any,
) -> None:
    """`tonnage` has a row for each rock."""
    bands = [*(f"{near:g} to {far:g} m" for near, far in pairwise([0, *distances])), f"over {distances[-1]:g} m"]
    unit = next((name for name, tonnes in UNITS.items() if metrics["blocks"]["tonnes"] >= 10 * tonnes), "t")
    commonest = [row["code"] for row in sorted(tonnage, key=lambda row: -row["logged"])]
    data = data | {"bands": bands, "distances": distances, "order": commonest}
    data |= {key: metrics[key] for key in ("validation", "learnt")}
    weighed = {"tonnage": tonnage, "unit": unit, "per_unit": UNITS[unit]}
    write_job_report(folder, "block_models", finding(metrics), data, **weighed, **metrics, **about)
