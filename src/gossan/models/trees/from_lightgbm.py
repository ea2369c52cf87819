"""Read a LightGBM model from its text form, which, unlike its JSON, keeps infinite thresholds."""

from typing import Any

import numpy as np

from gossan.models.trees.ensemble import LEAF, NEAR_ZERO, Ensemble, Rule, round_down, run_starts

# The parts of a split's `decision_type`.
CATEGORICAL, DEFAULT_LEFT, MISSING_TYPE = 0b0001, 0b0010, 0b1100
ZERO_IS_MISSING = 0b0100

Section = dict[str, str]


def read_lightgbm(model: Any) -> Ensemble:
    """The trees whose sum is `model.predict(X, raw_score=True)`: those up to the best iteration."""
    booster = model if hasattr(model, "model_to_string") else model.booster_
    text = booster.model_to_string().partition("\nend of trees")[0]
    header, *trees = map(_parse_section, text.split("\nTree="))
    if header["num_tree_per_iteration"] != "1":
        raise ValueError("A multiclass model has several scores per cell; use a binary or regression model")
    if not trees:
        raise ValueError("The LightGBM model has no trees: fit it first")
    if any(tree.get("is_linear") == "1" for tree in trees):
        raise ValueError("Trees with linear leaves cannot be compiled; fit with linear_tree=False")
    return _join(int(header["max_feature_idx"]) + 1, trees)


def _parse_section(text: str) -> Section:
    return dict(line.split("=", 1) for line in text.splitlines() if "=" in line)


def _numbers(trees: list[Section], key: str, dtype: type = int) -> np.ndarray:
    return np.array(" ".join(tree[key] for tree in trees).split(), dtype)


def _join(n_features: int, trees: list[Section]) -> Ensemble:
    """Lay out each tree as its splits followed by its leaves."""
    n_splits = _numbers(trees, "num_leaves") - 1
    sizes = 2 * n_splits + 1
    roots = run_starts(sizes)[:-1]
    is_split = np.arange(sizes.sum()) < np.repeat(roots + n_splits, sizes)

    def per_node(at_splits: Any, at_leaves: Any = 0) -> np.ndarray:
        values = np.empty(len(is_split))
        values[is_split], values[~is_split] = at_splits, at_leaves
        return values

    def children(key: str) -> np.ndarray:
        child = _numbers(trees, key)  # A leaf is written as the complement of its number.
        within_tree = np.where(child < 0, np.repeat(n_splits, n_splits) + ~child, child)
        return per_node(within_tree + np.repeat(roots, n_splits), LEAF)

    decision, threshold = _numbers(trees, "decision_type"), _numbers(trees, "threshold", float)
    category_counts, categories = _categories(trees, decision)
    return Ensemble(
        n_features=n_features,
        tree_sizes=sizes,
        left=children("left_child"),
        right=children("right_child"),
        feature=per_node(_numbers(trees, "split_feature"), LEAF),
        threshold=per_node(_clear_of_zero(round_down(threshold))),
        rule=per_node(_rules(decision)),
        nan_left=per_node(_nan_left(decision, threshold)),
        value=per_node(0, _numbers(trees, "leaf_value", float)),
        cover=per_node(_numbers(trees, "internal_count"), _numbers(trees, "leaf_count")),
        category_counts=per_node(category_counts),
        categories=categories,
    )


def _clear_of_zero(thresholds: np.ndarray) -> np.ndarray:
    """Move thresholds out of the band that LightGBM reads as zero, so that all of it goes one way."""
    edge = np.where(thresholds < 0, np.nextafter(-NEAR_ZERO, np.float32(-1)), NEAR_ZERO)
    return np.where(np.abs(thresholds) <= NEAR_ZERO, edge, thresholds)


def _rules(decision: np.ndarray) -> np.ndarray:
    return np.select(
        [
            decision & CATEGORICAL != 0,
            decision & MISSING_TYPE != ZERO_IS_MISSING,
            decision & DEFAULT_LEFT != 0,
        ],
        [Rule.CATEGORY, Rule.THRESHOLD, Rule.ZERO_LEFT],
        Rule.ZERO_RIGHT,
    )


def _nan_left(decision: np.ndarray, threshold: np.ndarray) -> np.ndarray:
    """NaN is in no category, and counts as zero in a feature that had no gaps in training."""
    numeric = np.where(decision & MISSING_TYPE, decision & DEFAULT_LEFT != 0, threshold >= 0)
    return numeric & (decision & CATEGORICAL == 0)


def _categories(trees: list[Section], decision: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many categories each split sends left, and which. LightGBM keeps bitsets, in split order."""
    sets = []
    for tree in (tree for tree in trees if tree["num_cat"] != "0"):
        words = _numbers([tree], "cat_threshold").astype("<u4")
        for bitset in np.split(words, _numbers([tree], "cat_boundaries")[1:-1]):
            sets.append(np.flatnonzero(np.unpackbits(bitset.view(np.uint8), bitorder="little")))
    counts = np.zeros_like(decision)
    counts[decision & CATEGORICAL != 0] = [len(members) for members in sets]
    return counts, np.concatenate([[], *sets])
