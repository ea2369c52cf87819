"""The gates of a `core_grades` job."""

from collections.abc import Mapping
from typing import Any

from gossan.models.splitters import FEWEST_GROUPS
from gossan.store.manifest import Gate
from gossan.validations.edges import RETRAIN, Summary
from gossan.validations.gates import Rule, check

FEWEST_METRES = 5  # in a class


def training_gate(job: str, join: Mapping[str, Any], elements: Summary, minerals: int) -> Gate:
    joined = [
        Rule(
            "matched",
            "scans match drillholes",
            "No scanned hole ({scanned}) has a collar ({collars}). Give the scans an alias table.",
            1,
        ),
        Rule(
            "elements",
            "some element can be learnt",
            f"No element has varied assays in the scanned metres of {FEWEST_GROUPS} holes. "
            "Check their holes and depths.",
            1,
        ),
        Rule("minerals", "assayed metres have minerals", "The scans find no mineral in any assayed metre.", 1),
    ]
    learnable = [
        Rule(
            "holes",
            "enough scanned holes have assays",
            f"{{name}} has assays in the scanned metres of {{holes}} holes, and validation needs {FEWEST_GROUPS}. "
            "Add holes, or leave it out.",
            FEWEST_GROUPS,
        ),
        Rule(
            "fewest",
            "each class has enough metres",
            f"{{name}} has {{fewest}} assayed metres in the class '{{rarest}}', and a model needs {FEWEST_METRES}. "
            "Its assays run from {low:g} to {high:g} ppm: move the cut-off, or check its unit.",
            FEWEST_METRES,
        ),
    ]
    checks = check([{**join, "elements": len(elements), "minerals": minerals}], joined)
    checks += check(elements, learnable) if elements else []
    return Gate(edge="training", subject=job, checks=checks)


def predictions_gate(job: str, summary: Mapping[str, Any]) -> Gate:
    rules = [
        Rule("impossible", "probabilities lie from 0 to 1", "{impossible} probabilities do not. " + RETRAIN, 0, 0),
        Rule("unplaced", "every metre has a position", "{unplaced} metres have none. Check the surveys.", 0, 0),
    ]
    return Gate(edge="predictions", subject=job, checks=check([summary], rules))
