"""The gates across releases. Failing one holds the new release for a person, and does not stop the run."""

import math
from collections.abc import Mapping
from typing import Any

from gossan.config.project import Releasing
from gossan.store.manifest import Check, Gate
from gossan.validations.gates import Rule, Summary, check

WIDESPREAD, LOCAL, GROSS = 0.25, 0.005, 100


def source_drift_gate(source: str, tables: Summary, layers: Summary, limits: Releasing) -> Gate:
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
    return Gate(edge="drift", subject=source, checks=_rescaling(layers, rules) + _shrinkage(tables, limits))


def holes_drift_gate(source: str, tables: Summary, columns: Summary, limits: Releasing) -> Gate:
    rules = [
        Rule(
            "rescaled",
            "assays and lengths keep their units",
            "{name} changed by a factor of {factor:.3g} in {share:.0%} of the holes, as if its units had.",
            high=limits.max_rescale,
        ),
        Rule("lost", "holes keep their assays", "{name} is known in {lost:.0%} fewer holes.", high=limits.max_shrink),
    ]
    return Gate(edge="drift", subject=source, checks=_shrinkage(tables, limits) + _rescaling(columns, rules))


def area_drift_gate(lost: float, limits: Releasing) -> Gate:
    rule = Rule(
        "lost", "the area keeps its cells", "The area lost {lost:.0%} of its cells.", high=limits.max_coverage_lost
    )
    return Gate(edge="drift", subject="area", checks=check([{"lost": lost}], [rule]))


def comparison_gate(release: str, damaged: int) -> Gate:
    rule = Rule("damaged", "the last release can be read", "Release {id} is too damaged to be compared with.", high=0)
    return Gate(edge="drift", subject=release, checks=check([{"id": release, "damaged": damaged}], [rule]))


def job_drift_gate(job: str, tables: Summary, scores: Mapping[str, Any], limits: Releasing) -> Gate:
    rule = Rule(
        "unexplained",
        "scores move far only with new evidence",
        "The average cell of {name} moved by {unexplained:.0f} percentiles, with no new rows, ground or deposits.",
        high=limits.max_percentile_moved,
    )
    return Gate(edge="drift", subject=job, checks=check([scores], [rule]) + _shrinkage(tables, limits))


def _rescaling(rows: Summary, rules: list[Rule]) -> list[Check]:
    def rescaled(row: Mapping[str, Any]) -> float:
        """A new survey may well triple a few values. Only a slip of units multiplies them a hundredfold."""
        factor = math.exp(abs(math.log(row["factor"])))
        return factor if row["share"] >= (LOCAL if factor >= GROSS else WIDESPREAD) else 1.0

    return check([{**row, "rescaled": rescaled(row)} for row in rows], rules) if rows else []


def _shrinkage(tables: Summary, limits: Releasing) -> list[Check]:
    rule = Rule(
        "lost", "tables keep their rows", "Table {name} shrank from {was:,} rows to {now:,}.", high=limits.max_shrink
    )
    return check(tables, [rule]) if tables else []
