"""Evidence in a geologist's words."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gossan.reports.pictures import figure

LONGEST_TITLE = 60
TELLING = 8  # letters, from which a file's name can stand without its source's
DISTANCE = re.compile(r"Distance to (.+)")
# What a statistic's low and high values mean, where that is not just a low or a high layer.
TEXTURES = {
    "band": ("a local low in", "a local high in"),
    "residual": ("a sharp low in", "a sharp high in"),
    "contrast": ("a local low in", "a local high in"),
    "deviation": ("smooth", "variable"),
    "wide_deviation": ("broadly smooth", "broadly variable"),
}
NEARBY = 0.02  # the least share of the ground around a place at which a unit is near it
LEVELS = {0.1: "very low", 0.35: "low", 0.65: "moderate", 0.9: "high", math.inf: "very high"}


class Observation(NamedTuple):
    """A layer at one place, and the feature of it that counted most there."""

    title: str
    units: str | None
    value: float
    quantiles: Sequence[float]  # of the layer over the area
    statistic: str
    raised: bool  # whether that feature is above its median


def title_of(name: str, source: str, description: str, supplied: bool) -> str:
    """A supplied layer is best known by its name, and one that Gossan made by what it is."""
    title = description.partition(", up to ")[0]
    if supplied or len(title) > LONGEST_TITLE:
        own = name.removeprefix(f"{source}_")
        title = own if len(own) >= TELLING else name
    return title.replace("_", " ")


def of_values(seen: Observation) -> str:
    subject = _within_a_sentence(seen.title)
    if math.isnan(seen.value):
        return f"the trend of {subject} nearby"
    if (distance := DISTANCE.fullmatch(seen.title)) and seen.units == "m":
        if seen.value >= seen.quantiles[-1]:
            return f"{length(seen.value)} or more from {distance[1]}"
        return f"{length(seen.value)} from {distance[1]}" if seen.value else f"at {distance[1]}"
    if seen.statistic in TEXTURES:
        return f"{TEXTURES[seen.statistic][seen.raised]} {subject}"
    below, through = (np.searchsorted(seen.quantiles, seen.value, side) for side in ("left", "right"))
    rank = (below + through) / 2 / len(seen.quantiles)
    level = next(word for limit, word in LEVELS.items() if rank < limit)
    return f"{level} {subject} ({' '.join(filter(None, [figure(seen.value), seen.units]))})"


def of_classes(source: str, here: str | None, unit: str | None, statistic: str, share: float) -> str:
    """`here` is the unit at the place itself. `unit` is the one that counted, with its share there or nearby."""
    if bodies := {unit, here} & {"inside", "outside"}:
        unit, share = "inside", 1 - share if unit == "outside" else share
    if not (unit := unit or here):
        return f"beyond {source}"
    relation = (
        "in" if unit == here else "outside" if statistic == "value" else "near" if share > NEARBY else "away from"
    )
    named = f"class {unit}" if unit.isdecimal() else unit
    return f"{relation} {source}" if bodies else f"{relation} {named} ({source})"


def length(metres: float) -> str:
    return f"{metres:.0f} m" if metres < 999.5 else f"{figure(metres / 1000)} km"


def _within_a_sentence(title: str) -> str:
    """Lower a first word, unless it is a name or the symbol of an element."""
    return title[0].lower() + title[1:] if re.match(r"[A-Z][a-z]{3,}[ -][a-z]", title) else title
