"""The gates across releases. Failing one holds the new release for a person, and does not stop the run."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from gossan.config.project import Releasing
from gossan.models.metrics import Skill
from gossan.store.manifest import Check, Gate
from gossan.validations.gates import Rule, Summary, check

WIDESPREAD = 0.25
LOCAL = 0.005
GROSS = 100
MOST_SKILL_LOST = 0.25  # of a model's lead over chance
LEAST_FALL = 0.03


def layer_checks(layers: Summary, limits: Releasing) -> list[Check]:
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
    return _rescaling(layers, rules)


def hole_checks(columns: Summary, limits: Releasing) -> list[Check]:
    rules = [
        Rule(
            "rescaled",
            "assays and lengths keep their units",
            "{name} changed by a factor of {factor:.3g} in {share:.0%} of the holes, as if its units had.",
            high=limits.max_rescale,
        ),
        Rule("lost", "holes keep their assays", "{name} is known in {lost:.0%} fewer holes.", high=limits.max_shrink),
    ]
    return _rescaling(columns, rules)


def area_drift_gate(lost: float, limits: Releasing) -> Gate:
    rule = Rule(
        "lost", "the area keeps its cells", "The area lost {lost:.0%} of its cells.", high=limits.max_coverage_lost
    )
    return Gate(edge="drift", subject="area", checks=check([{"lost": lost}], [rule]))


def comparison_gate(release: str, damaged: int) -> Gate:
    rule = Rule("damaged", "the last release can be read", "Release {id} is too damaged to be compared with.", high=0)
    return Gate(edge="drift", subject=release, checks=check([{"id": release, "damaged": damaged}], [rule]))


def score_checks(job: str, unexplained: float, limits: Releasing) -> list[Check]:
    rule = Rule(
        "unexplained",
        "scores move far only with new evidence",
        "The average cell of {name} moved by {unexplained:.0f} percentiles, with no new rows, ground or deposits.",
        high=limits.max_percentile_moved,
    )
    return check([{"name": job, "unexplained": unexplained}], [rule])


def skill_gate(job: str, figures: Sequence[tuple[Skill, Skill]]) -> Gate:
    """Each figure as it was and as it is. A model that never beat its control has not fallen to it."""
    fell = "In {job}, {name} fell from {was:.0%} to {now:.0%}"
    rules = [
        Rule("skill_lost", "the model is not clearly worse", f"{fell}.", high=MOST_SKILL_LOST),
        Rule("fallen", "the model stays above its control", f"{fell}, where its control has {{control:.0%}}.", high=0),
    ]
    return Gate(edge="skill", subject=job, checks=check(list(_skill_facts(job, figures)), rules))


def _skill_facts(job: str, figures: Sequence[tuple[Skill, Skill]]) -> Iterator[dict[str, Any]]:
    for was, now in figures:
        lead = was.value - was.chance
        fall = min(was.value - now.value, lead - (now.value - now.chance))  # more classes lower chance too
        clear = fall > max(math.hypot(was.margin, now.margin), LEAST_FALL)
        beat_control = was.value - was.control > was.margin
        yield {
            "job": job,
            "name": now.name,
            "was": was.value,
            "now": now.value,
            "control": now.control,
            "skill_lost": fall / max(lead, fall) if clear else 0,
            "fallen": beat_control and now.value <= now.control and fall > max(was.margin, LEAST_FALL),
        }


def _rescaling(rows: Summary, rules: list[Rule]) -> list[Check]:
    def rescaled(row: Mapping[str, Any]) -> float:
        """A new survey may well triple a few values. Only a slip of units multiplies them a hundredfold."""
        factor = math.exp(abs(math.log(row["factor"])))
        return factor if row["share"] >= (LOCAL if factor >= GROSS else WIDESPREAD) else 1.0

    return check([{**row, "rescaled": rescaled(row)} for row in rows], rules) if rows else []


def count_checks(counts: Summary, limits: Releasing) -> list[Check]:
    """Each row has what a count `was` and is `now`. A small table may lose a row or two, up to a fifth of it."""
    rule = Rule(
        "lost",
        "tables keep their rows, and elements their results",
        "{name} shrank from {was:,.0f} {what} to {now:,.0f}.",
        high=limits.max_shrink,
    )
    rows = [
        {**row, "lost": round(fewer / row["was"], 9) if fewer > min(2, row["was"] / 5) else 0}
        for row in counts
        for fewer in [row["was"] - row["now"]]
    ]
    return check(rows, [rule]) if rows else []
