"""A prospectivity job's report, and the style that shows its score in QGIS."""

from pathlib import Path
from typing import Any

from gossan.reports.pages import render, write_job_report

# By percentile: the best ground gets most of the colours, as in the report.
STYLE = {0: "#000004", 50: "#320a5e", 75: "#781c6d", 90: "#bc3754", 95: "#ed6925", 99: "#fbb61a", 100: "#fcffa4"}
VERDICTS = {
    "beats_control": "The model beats nearness to known deposits",
    "like_control": "The model does not clearly beat nearness to known deposits",
    "behind_control": "The model does not beat nearness to known deposits",
    "like_chance": "The model does not clearly beat chance",
    "too_few": "There are too few deposits, or they are too clustered, to tell whether the model works",
}


def finding(metrics: dict[str, Any]) -> str:
    caveat = " These deposits are predicted from their minerals, not known." * ("predicted_labels" in metrics)
    return _result(metrics) + caveat


def _result(metrics: dict[str, Any]) -> str:
    validation, deposits = metrics["validation"], metrics["training"]["deposits"]
    if "skipped" in validation:
        return f"Trained on {deposits} deposits, and not validated: {validation['skipped']}."
    model, control = validation["model"], validation["control"]
    return (
        f"{VERDICTS[validation['verdict']]}: with their ground held out, {model['top10']:.0%} of {deposits} deposits "
        f"fall in the best tenth of the area, and the average one is found after searching {model['search']:.0%} "
        f"of it, against {control['search']:.0%} by nearness alone."
    )


def write_report(folder: Path, metrics: dict[str, Any], data: dict[str, Any], **about: Any) -> None:
    data = data | {"validation": metrics["validation"]}
    write_job_report(folder, "prospectivity", finding(metrics), data, **metrics, **about)


def write_style(file: Path, scores: list[float]) -> None:
    """`scores` are those at the percentiles of STYLE."""
    stops = dict(zip(scores, STYLE.items(), strict=True))
    file.write_text(render("score.qml", stops=stops), encoding="utf-8")
