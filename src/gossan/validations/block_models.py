"""The gates before and after a block model."""

from collections.abc import Mapping
from typing import Any

from gossan.store.manifest import Gate
from gossan.validations.edges import RETRAIN, Summary
from gossan.validations.gates import Rule, check

FEWEST_HOLES = 3


def drilling_gate(job: str, drilling: Mapping[str, Any]) -> Gate:
    rules = [
        Rule(
            "holes",
            "enough holes are logged",
            f"Only {{holes}} holes of {{source}} are logged, and holding holes out needs {FEWEST_HOLES}. Add logs.",
            FEWEST_HOLES,
        ),
        Rule(
            "spare",
            "the logs are longer than one composite",
            "No hole of {source} is logged for more than one composite. Check the depths, or lower 'composite'.",
            1,
        ),
        Rule(
            "rocks",
            "the logs tell rocks apart",
            "The logs of {source} have only one rock type. Check the lithology's 'column' and 'ignore'.",
            2,
        ),
        Rule(
            "inside",
            "some logged rock lies inside the extent",
            "No logged rock lies inside the extent. The drilling spans {span}, as xmin, ymin, zmin, xmax, ymax, zmax.",
            1,
        ),
    ]
    return Gate(edge="training", subject=job, checks=check([drilling], rules))


def blocks_gate(job: str, blocks: Summary) -> Gate:
    rules = [
        Rule("error", "probabilities sum to one", "A block's probabilities are off by {error}. " + RETRAIN, 0, 1e-4),
        Rule("extreme", "grades and distances are finite", "A block holds {extreme}. " + RETRAIN),
        Rule("solid", "some blocks are rock", "Every block is above the ground. Check 'extent' and 'surface'.", 1),
    ]
    return Gate(edge="blocks", subject=job, checks=check(blocks, rules))
