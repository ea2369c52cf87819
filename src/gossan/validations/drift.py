"""The gates across releases. Failing one holds the new release for a person, and does not stop the run."""

import math
from collections.abc import Mapping
from typing import Any

from gossan.config.releasing import Releasing
from gossan.validations.edges import Summary
from gossan.validations.gates import Check, Gate, Rule, check

WIDESPREAD, LOCAL, GROSS = 0.25, 0.005, 100


def source_drift_gate(source: str, tables: Summary, layers: Summary, limits: Releasing) -> Gate:
    def rescaled(layer: Mapping[str, Any]) -> float:
        """A new survey may well triple a few cells. Only a slip of units multiplies them a hundredfold."""
        factor = math.exp(abs(math.log(layer["factor"])))
        return factor if layer["share"] >= (LOCAL if factor >= GROSS else WIDESPREAD) else 1.0

    rules = [
        Rule(
            "rescaled",
            "layers keep their units",
            "Layer {name} changed by a factor of {factor:.3g} over {share:.0%} of its cells, as if its units had.",
            high=limits.max_rescale,
        ),
        Rule("relabelled", "layers state the same units", "Layer {name} states other units than before.", high=0),
        Rule(
            "lost",
            "layers keep their coverage",
            "Layer {name} lost {lost:.0%} of its coverage.",
            high=limits.max_coverage_lost,
        ),
    ]
    checks = check([{**layer, "rescaled": rescaled(layer)} for layer in layers], rules) if layers else []
    return Gate(edge="drift", subject=source, checks=checks + _shrinkage(tables, limits))


def job_drift_gate(job: str, tables: Summary, scores: Mapping[str, Any], limits: Releasing) -> Gate:
    rule = Rule(
        "unexplained",
        "scores move far only with new evidence",
        "The average cell of {name} moved by {unexplained:.0f} percentiles, with no new rows, ground or deposits.",
        high=limits.max_percentile_moved,
    )
    return Gate(edge="drift", subject=job, checks=check([scores], [rule]) + _shrinkage(tables, limits))


def _shrinkage(tables: Summary, limits: Releasing) -> list[Check]:
    rule = Rule(
        "lost", "tables keep their rows", "Table {name} shrank from {was:,} rows to {now:,}.", high=limits.max_shrink
    )
    return check(tables, [rule]) if tables else []
