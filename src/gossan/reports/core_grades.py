"""A `core_grades` job's report."""

from pathlib import Path
from typing import Any

from gossan.reports.pages import write_job_report


def finding(metrics: dict[str, Any]) -> str:
    tested = {name: each for name, each in metrics["elements"].items() if each["held_out"]["count"]}
    if not tested:
        return "No element has assays in enough places to be validated."
    ranked = sorted(tested, key=lambda name: tested[name]["held_out"]["balanced_accuracy"])
    figures = [
        f"{tested[name]['held_out']['balanced_accuracy']:.0%} for {name}"
        for name in dict.fromkeys([ranked[0], ranked[-1]])
    ]
    controls = sorted({f"{1 / len(each['classes']):.0%}" for each in tested.values()})
    groups = "prospects" if metrics["training"]["prospect_distance"] else "holes"
    return (
        f"With whole {groups} held out, grade classes are named with a balanced accuracy of {' to '.join(figures)}, "
        f"where a guess scores {' or '.join(controls)}."
    )


def write_report(folder: Path, metrics: dict[str, Any], data: dict[str, Any], **about: Any) -> None:
    data = data | {"metrics": list(metrics["elements"].items())}
    write_job_report(folder, "core_grades", finding(metrics), data, **metrics, **about)
