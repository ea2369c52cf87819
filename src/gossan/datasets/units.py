"""Units of concentration and of length."""

import re

from gossan.datasets.numbers import tidy

WHOLE = 1e6  # in ppm
PPM_PER_UNIT = {
    spelling: factor
    for factor, spellings in {
        1e4: "% pct pc perc percent wt% wtpct",
        1e3: "g/kg gkg mg/g",
        1.0: "ppm mg/kg mgkg g/t gpt gt ug/g ugg",
        1e-3: "ppb ug/kg ugkg ng/g ngg mg/t",
        34.2857: "oz/t oz/ton opt",  # troy ounces per short ton
    }.items()
    for spelling in spellings.split()
}
DEEPEST = 15_000  # metres; no hole is as long
METRES_IN = {"m": 1.0, "cm": 0.01, "ft": 0.3048}
LENGTHS = {
    spelling: unit
    for unit, spellings in {"m": "m metre metres meter meters", "cm": "cm", "ft": "ft foot feet"}.items()
    for spelling in spellings.split()
}
ANGLES = {"deg", "degrees", "dd", "°"}


def unit_factor(text: str) -> float | None:
    """What turns a value in this unit into ppm, if it is a unit of concentration in a solid."""
    return PPM_PER_UNIT.get(spelling(text))


def spelling(unit: str) -> str:
    return re.sub(r"[\s._()\[\]]", "", tidy(unit).casefold().replace("μ", "u"))
