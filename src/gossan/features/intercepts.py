"""What predictions add to assays: holes with further potential, and intercepts worth sampling."""

from typing import NamedTuple

import numpy as np

from gossan.features.downhole import runs
from gossan.features.intervals import PER_METRE, STRETCH

LONG = 10  # consecutive metres
BRIDGE = 2  # metres of waste that an intercept may include


class Metres(NamedTuple):
    """One element down every hole."""

    position: np.ndarray  # of `intervals.along`
    assayed: np.ndarray  # class numbers, and -1 where there is no assay
    called: np.ndarray
    probability: np.ndarray  # of the top class
    novel: np.ndarray


def further_potential(metres: Metres, least: int) -> dict[str, float | None]:
    """The paper's table for one cut-off, where ore is class `least` or above. Only unassayed metres are predicted."""
    hole, predicted = metres.position // STRETCH, (metres.assayed < 0) & (metres.called >= least)
    first, last = runs(predicted, metres.position)
    has_assay, has_ore, has_more, has_long = (
        np.bincount(hole[rows], minlength=hole[-1] + 1) > 0
        for rows in (metres.assayed >= 0, metres.assayed >= least, predicted, first[last - first + 1 >= LONG])
    )
    known, long = int(has_ore.sum()), int(np.sum(has_long & ~has_assay))
    return {
        "assayed_ore_only": int(np.sum(has_ore & ~has_more)),
        "assayed_and_further_predicted": int(np.sum(has_ore & has_more)),
        "predicted_and_no_assay": int(np.sum(has_more & ~has_assay)),
        "of_those_10_m": long,
        "percent_of_assayed_ore": round(100 * long / known, 1) if known else None,
        "predicted_where_assays_are_barren": int(np.sum(has_more & has_assay & ~has_ore)),
    }


def intercepts(metres: Metres, top: int) -> dict[str, np.ndarray]:
    """Stretches of unassayed metres that are called the `top` class, best first.

    Merit is the expected metres times their mean probability, which prefers a sure intercept to a long, weak one.
    Those that are mostly novel come last.
    """
    unassayed = metres.assayed < 0
    apart = metres.position + np.cumsum(~unassayed) * (BRIDGE + 1) * PER_METRE  # no bridge crosses an assay
    first, last = runs(unassayed & (metres.called == top), apart, BRIDGE)
    expected, novel = (_sums(values, first, last) for values in (metres.probability, metres.novel))
    count = last - first + 1
    found = {
        "first": first,
        "last": last,
        "mean_probability": expected / count,
        "expected_metres": expected,
        "novel_share": novel / count,
    }
    order = np.lexsort([-(expected**2) / count, novel > count / 2])
    return {name: values[order] for name, values in found.items()}


def _sums(values: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    running = np.r_[0, np.cumsum(values, dtype=float)]
    return running[last + 1] - running[first]
