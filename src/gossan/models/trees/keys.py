"""Turn features into integer keys, so that every kind of split is the one test `key + wrap > limit`.

A number's key is an int32 that sorts as the number does, so thresholds stay exact however many
there are. NaN takes the highest key and goes right, unless the split adds one, which wraps it round
to the lowest. A feature gets one column of keys for each rule, or set of categories, that reads it.
"""

from typing import Any, NamedTuple

import numpy as np

from gossan.models.trees.ensemble import NEAR_ZERO, Ensemble, Rule, run_starts
from gossan.models.trees.simd import LANES, aligned_zeros, inlined, kernel, load

NAN_KEY = MAGNITUDE = 0x7FFF_FFFF
INFINITY_KEY = 0x7F80_0000
NEAR_ZERO_KEY = int(NEAR_ZERO.view(np.int32))
ALWAYS_RIGHT, ALWAYS_LEFT = INFINITY_KEY + 1, -INFINITY_KEY - 1

TEST = np.dtype([("column", "u4"), ("wrap", "i4"), ("limit", "i4")], align=True)


class Columns(NamedTuple):
    """How to make each column of keys."""

    feature: np.ndarray
    rule: np.ndarray
    category_starts: np.ndarray
    categories: np.ndarray


def plan_keys(ensemble: Ensemble) -> tuple[Columns, np.ndarray]:
    """The columns that an ensemble needs, and each node's TEST, which a cell passes to go right."""
    splits = ensemble.splits
    _, first, column = np.unique(_column_names(ensemble), return_index=True, return_inverse=True)
    tests = np.zeros(len(ensemble.left), TEST)
    tests["column"][splits] = column
    tests["wrap"] = ensemble.nan_left
    tests["limit"] = _order.py_func(ensemble.threshold.view(np.int32)) + tests["wrap"]
    readers = splits[first]
    categories = np.concatenate([ensemble.categories[:0], *map(ensemble.categories_of, readers)])
    starts = run_starts(ensemble.category_counts[readers])
    return Columns(ensemble.feature[readers], ensemble.rule[readers], starts, categories), tests


def _column_names(ensemble: Ensemble) -> np.ndarray:
    """A number for each split, which those that can share a column have in common."""
    variant = ensemble.rule.astype(np.int64)
    sets: dict[bytes, int] = {}
    for node in np.flatnonzero(ensemble.rule == Rule.CATEGORY).tolist():
        variant[node] += sets.setdefault(ensemble.categories_of(node).tobytes(), len(sets))
    return ((ensemble.feature.astype(np.int64) << 32) + variant)[ensemble.splits]


def with_fields(tests: np.ndarray, **extra: np.ndarray) -> np.ndarray:
    """Tests with more fields beside them, so that a kernel finds all that it needs in one record."""
    arrays = {name: tests[name] for name in TEST.names or ()} | extra
    dtype = np.dtype([(name, array.dtype, array.shape[1:]) for name, array in arrays.items()], align=True)
    records = np.empty(len(tests), dtype)
    for name, array in arrays.items():
        records[name] = array
    return records


@inlined
def goes_right(test: Any, keys: np.ndarray) -> Any:
    """Which cells of a block pass a test."""
    return load(keys, test.column) + test.wrap > test.limit


def goes_left(columns: Columns, tests: np.ndarray, cell: np.ndarray) -> np.ndarray:
    """Which of the tests one cell fails."""
    keys = aligned_zeros((1, len(columns.feature), LANES), np.int32)
    encode(columns, bits_of(cell[:, None]), 0, keys)
    return keys[0, tests["column"], 0] + tests["wrap"] <= tests["limit"]


def bits_of(X: np.ndarray) -> np.ndarray:
    """Float32 features in the one form that `encode` is compiled for."""
    bits = np.ascontiguousarray(X).view(np.int32)
    bits.flags.writeable = False
    return bits


@kernel
def encode(columns: Columns, bits: np.ndarray, start: int, keys: np.ndarray) -> None:
    """Fill `keys`, of shape (blocks, columns, LANES), from X's bits, beginning at cell `start`."""
    for column in range(len(columns.feature)):
        rule = columns.rule[column]
        categories = columns.categories[columns.category_starts[column] : columns.category_starts[column + 1]]
        for block in range(len(keys)):
            first = start + block * LANES
            source, target = bits[columns.feature[column], first : first + LANES], keys[block, column]
            for lane in range(len(source)):
                target[lane] = NAN_KEY if source[lane] & MAGNITUDE > INFINITY_KEY else _order(source[lane])
            if rule == Rule.CATEGORY.value:
                _route_categories(source.view(np.float32), categories, target)
            elif rule != Rule.THRESHOLD.value:
                _route_zeros(ALWAYS_LEFT if rule == Rule.ZERO_LEFT.value else ALWAYS_RIGHT, target)


@inlined
def _order(bits: np.ndarray) -> np.ndarray:
    """A float's sign and magnitude as two's complement, in which both zeros are the same."""
    sign = bits >> 31
    return ((bits & MAGNITUDE) ^ sign) - sign


@inlined
def _route_zeros(zero_key: int, keys: np.ndarray) -> None:
    for lane in range(len(keys)):
        keys[lane] = zero_key if abs(keys[lane]) <= NEAR_ZERO_KEY else keys[lane]


@inlined
def _route_categories(values: np.ndarray, categories: np.ndarray, keys: np.ndarray) -> None:
    for lane in range(len(values)):
        keys[lane] = NAN_KEY if keys[lane] == NAN_KEY else ALWAYS_RIGHT
    for category in categories:
        for lane in range(len(values)):
            keys[lane] = ALWAYS_LEFT if np.trunc(values[lane]) == category else keys[lane]
