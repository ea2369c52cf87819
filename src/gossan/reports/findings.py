"""A job's held-out result in one sentence, which the command prints and the report opens with."""

from typing import Any

VERDICTS = {
    "beats_control": "The model beats nearness to known deposits",
    "like_control": "The model does not clearly beat nearness to known deposits",
    "behind_control": "The model does not beat nearness to known deposits",
    "like_chance": "The model does not clearly beat chance",
    "too_few": "There are too few deposits, or they are too clustered, to tell whether the model works",
}


def finding(metrics: dict[str, Any]) -> str:
    validation, deposits = metrics["validation"], metrics["training"]["deposits"]
    if "skipped" in validation:
        return f"Trained on {deposits} deposits, and not validated: {validation['skipped']}."
    model, control = validation["model"], validation["control"]
    return (
        f"{VERDICTS[validation['verdict']]}: with their ground held out, {model['top10']:.0%} of {deposits} deposits "
        f"fall in the best tenth of the area, and the average one is found after searching {model['search']:.0%} "
        f"of it, against {control['search']:.0%} by nearness alone."
    )
