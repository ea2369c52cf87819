"""What the report draws: every collar, but logs and intercepts only for the best, so that it stays small."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from gossan.features.intercepts import Metres
from gossan.reports.pages import significant
from gossan.jobs.core_grades.core import Core
from gossan.jobs.core_grades.elements import Element

LISTED = 25  # intercepts of each element
LOGGED, FEWEST_LOGGED = 60, 3  # holes in all, and for each element
MINERALS = 7  # named in a log, for each sensor


def page_data(
    core: Core, elements: Sequence[Element], logs: Mapping[str, Metres], ranked: pl.DataFrame
) -> dict[str, Any]:
    count = min(max(LOGGED // len(elements), FEWEST_LOGGED), LISTED)
    shown = {
        each.name: _element(core, each, logs[each.name], ranked.filter(element=each.name), count) for each in elements
    }
    logged = sorted({hole for each in shown.values() for hole in each["logs"]})
    return {
        "collars": {"hole": core.holes, **dict(zip("xy", core.collars.round().astype(int).T.tolist(), strict=True))},
        "minerals": {hole: _minerals(core, _rows(core, hole)) for hole in logged},
        "elements": shown,
    }


def _element(core: Core, element: Element, metres: Metres, ranked: pl.DataFrame, count: int) -> dict[str, Any]:
    expected = np.bincount(core.hole, metres.probability * (metres.assayed < 0))
    others = [core.holes[n] for n in np.argsort(-expected, kind="stable")[:count]]
    holes = list(dict.fromkeys([*ranked["hole"].head(LISTED), *others]))[:count]
    return {
        "intercepts": ranked.head(LISTED).to_dicts(),
        "intercept_count": len(ranked),
        "expected": expected.round(1).tolist(),
        "logged": holes,
        "logs": {hole: _log(element, metres, _rows(core, hole)) for hole in holes},
    }


def _rows(core: Core, hole: str) -> np.ndarray:
    return np.arange(*np.searchsorted(core.hole, core.holes.index(hole) + np.arange(2)))


def _log(element: Element, metres: Metres, rows: np.ndarray) -> dict[str, Any]:
    assayed = np.flatnonzero(metres.assayed[rows] >= 0)
    return {
        "assayed": assayed.tolist(),
        "assays": significant(element.grades[rows[assayed]], 4),
        "percent": _percent(metres.probability[rows]),
        "called": metres.called[rows].tolist(),
        "novel": np.flatnonzero(metres.novel[rows]).tolist(),
    }


def _minerals(core: Core, rows: np.ndarray) -> dict[str, Any]:
    abundance, sensors = np.nan_to_num(core.abundance(rows, core.minerals)), {}
    commonest = [n for n in np.argsort(-abundance.sum(axis=0), kind="stable") if abundance[:, n].any()]
    for sensor in sorted({core.minerals[n][0] for n in commonest}):
        own = [n for n in commonest if core.minerals[n][0] == sensor]
        sensors[sensor] = [[core.minerals[n][1], _percent(abundance[:, n])] for n in own[:MINERALS]]
        if others := own[MINERALS:]:
            sensors[sensor].append(["Others", _percent(abundance[:, others].sum(axis=1))])
    return {"depths": core.depth_from[rows].astype(int).tolist(), "sensors": sensors}


def _percent(fractions: np.ndarray) -> list[int]:
    return np.rint(100 * fractions).astype(int).tolist()
