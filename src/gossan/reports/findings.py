"""A job's held-out result in words."""

from typing import Any


def finding(metrics: dict[str, Any]) -> str:
    validation, deposits = metrics["validation"], metrics["training"]["deposits"]
    if "skipped" in validation:
        return f"Trained on {deposits} deposits, and not validated: {validation['skipped']}."
    model, control = validation["model"], validation["control"]
    verdict = "" if model["search"] < control["search"] else " The model does not beat that control."
    return (
        f"With their ground held out, {model['top10']:.0%} of {deposits} deposits fall in the best tenth of the area. "
        f"The average deposit is found after searching {model['search']:.0%} of the area, "
        f"against {control['search']:.0%} by nearness to known deposits alone.{verdict}"
    )
