"""A prospectivity job's report, and the style that shows its score in QGIS."""

from pathlib import Path
from typing import Any

from gossan.reports.findings import finding
from gossan.reports.pages import render

# By percentile: the best ground gets most of the colours, as in the report.
STYLE = {0: "#000004", 50: "#320a5e", 75: "#781c6d", 90: "#bc3754", 95: "#ed6925", 99: "#fbb61a", 100: "#fcffa4"}


def write_report(file: Path, metrics: dict[str, Any], data: dict[str, Any], **about: Any) -> None:
    """`data` is for the page's scripts, and `about` for its text."""
    data = data | {"validation": metrics["validation"]}
    page = render("prospectivity.html", finding=finding(metrics), data=data, **metrics, **about)
    file.write_text(page, encoding="utf-8")


def write_style(file: Path, scores: list[float]) -> None:
    """`scores` are those at the percentiles of STYLE."""
    stops = dict(zip(scores, STYLE.items(), strict=True))
    file.write_text(render("score.qml", stops=stops), encoding="utf-8")
