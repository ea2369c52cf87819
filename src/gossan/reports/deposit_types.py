"""A deposit-type job's report."""

from pathlib import Path
from typing import Any

from gossan.reports.pages import write_job_report


def finding(metrics: dict[str, Any]) -> str:
    sites, training = metrics["sites"], metrics["training"]
    full, _, thin = (each["accuracy"] for each in metrics["validation"].values())
    return (
        f"{sites['confident']:,} of {sites['count']:,} sites can be given one of {len(metrics['types'])} trained types "
        f"with confidence; with {training['held_out_by']} held out, {full:.0%} of known deposits are named rightly "
        f"from their full records, and {thin:.0%} from three minerals alone."
    )


def write_report(
    folder: Path, metrics: dict[str, Any], shown: dict[str, Any], outlines: list[Any], **about: Any
) -> None:
    """`shown` holds the columns of the sites that the page carries."""
    data = {"sites": shown, "outlines": outlines, "validation": metrics["validation"], "tally": metrics["sites"]}
    values = {"tracts": None, "terranes": None} | metrics | about
    write_job_report(folder, "deposit_types", finding(metrics), data, **values)
