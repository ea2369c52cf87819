"""Units of concentration."""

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


def unit_factor(text: str) -> float | None:
    """What turns a value in this unit into ppm, if it is a unit of concentration in a solid."""
    return PPM_PER_UNIT.get(spelling(text))


def spelling(unit: str) -> str:
    return re.sub(r"[\s._()\[\]]", "", tidy(unit).casefold().replace("μ", "u"))
