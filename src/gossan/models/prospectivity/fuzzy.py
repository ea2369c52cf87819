"""A geologist's own model of a mineral system, which needs no deposits.

gamma: 0.8
of:
  - {layer: faults, linear: [5000, 0]}            # from 0 at the first value to 1 at the second
  - or:
      - {layer: copper, large: [60, 15]}          # or small: a logistic curve's midpoint and width
      - {layer: depth, near: [200, 50]}           # a bell's centre and deviation
  - {layer: geology, classes: {granite: 0.9}, otherwise: 0.1}
"""

import math
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from gossan.models.prospectivity.base import Estimator, Reads
from gossan.models.prospectivity.rows import InputColumn, TrainingRows
from gossan.models.prospectivity.scorers import Scorer, System, membership

SHAPES = ("linear", "large", "small", "near")
OTHERWISE = 0.1


@dataclass(eq=False)
class Fuzzy(Estimator):
    """Memberships joined by AND, OR and gamma. A gap takes its layer's median membership."""

    system: dict[str, Any] | None = field(default=None, metadata={"allowed": [dict, None]})

    @property
    def reads(self) -> Reads:
        return "layers"

    @property
    def needs_labels(self) -> bool:
        return False

    def _validate_params(self) -> None:
        super()._validate_params()
        _parsed(self.system, "system")

    def _learn(self, rows: TrainingRows) -> Scorer:
        return System(_bound(_parsed(self.system, "system"), rows), len(rows.columns))


def _parsed(node: Any, place: str) -> dict[str, Any]:
    keys = set(node) if isinstance(node, dict) else set()
    if keys in ({"and"}, {"or"}, {"gamma", "of"}):
        operator, key = ("gamma", "of") if "gamma" in keys else (*keys, *keys)
        if not isinstance(node[key], list) or not node[key]:
            raise ValueError(f"{place}.{key} must be a list of layers or operators")
        parts = [_parsed(child, f"{place}.{key}[{n}]") for n, child in enumerate(node[key])]
        return {"operator": operator, "gamma": _share(node.get("gamma", 0), f"{place}.gamma"), "of": parts}
    if keys - {"otherwise"} == {"layer", "classes"} and isinstance(node["classes"], dict):
        classes = {str(name): _share(each, f"{place}.classes.{name}") for name, each in node["classes"].items()}
        otherwise = _share(node.get("otherwise", OTHERWISE), f"{place}.otherwise")
        return {"layer": node["layer"], "classes": classes, "otherwise": otherwise}
    for shape in SHAPES:
        if keys == {"layer", shape}:
            return {"layer": node["layer"], "shape": shape, "numbers": _pair(node[shape], shape, f"{place}.{shape}")}
    raise ValueError(
        f"{place} must hold 'and', 'or', 'gamma' with 'of', or 'layer' with one of {', '.join(SHAPES)} and classes"
    )


def _share(value: Any, place: str) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise ValueError(f"{place} must be a number from 0 to 1, not {value!r}")
    return float(value)


def _pair(given: Any, shape: str, place: str) -> list[float]:
    match given:
        case [Real() as first, Real() as second] if math.isfinite(first) and math.isfinite(second):
            if first != second if shape == "linear" else float(second) > 0:
                return [float(first), float(second)]
    wanted = "two different numbers" if shape == "linear" else "a value and a width above zero"
    raise ValueError(f"{place} must be {wanted}, not {given!r}")


def _bound(node: dict[str, Any], rows: TrainingRows) -> dict[str, Any]:
    """The tree with its names resolved, and the membership of each layer's gaps."""
    if "of" in node:
        return node | {"of": [_bound(child, rows) for child in node["of"]]}
    if node["layer"] not in rows.names:
        raise ValueError(f"system names the layer '{node['layer']}', but the layers are {', '.join(rows.names)}")
    n = rows.names.index(node["layer"])
    column = rows.columns[n]
    values = rows.X[~np.isnan(rows.X[:, n]), n]
    if ("classes" in node) != (column.classes is not None):
        kind = "numbers, so it takes no" if column.classes is None else "classes, so it needs"
        raise ValueError(f"The layer '{column.name}' holds {kind} 'classes' in system")
    leaf = node | {"input": n} | (_by_code(node["classes"], column) if "classes" in node else {})
    return leaf | {"gap": float(np.median(membership(leaf, values))) if len(values) else 0.5}


def _by_code(memberships: dict[str, float], column: InputColumn) -> dict[str, list[float]]:
    names = dict(column.classes or {})
    if unknown := sorted(memberships.keys() - names.values()):
        raise ValueError(f"system names the class '{unknown[0]}', which the layer '{column.name}' does not have")
    codes = sorted(code for code, name in names.items() if name in memberships)
    return {"codes": [float(code) for code in codes], "memberships": [memberships[names[code]] for code in codes]}
