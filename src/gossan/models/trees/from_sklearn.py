"""Read a scikit-learn random forest or extra-trees model."""

from typing import Any

import numpy as np

from gossan.models.trees.ensemble import LEAF, Ensemble, Rule, round_down, run_starts


def read_sklearn(forest: Any) -> Ensemble:
    """The trees whose sum is a regressor's prediction, or a classifier's probability of its second class."""
    _check(forest)
    trees = [estimator.tree_ for estimator in forest.estimators_]
    sizes = np.array([tree.node_count for tree in trees])
    root = np.repeat(run_starts(sizes)[:-1], sizes)

    def joined(name: str) -> np.ndarray:
        return np.concatenate([getattr(tree, name) for tree in trees])

    is_split = joined("children_left") >= 0
    return Ensemble(
        n_features=forest.n_features_in_,
        tree_sizes=sizes,
        left=np.where(is_split, joined("children_left") + root, LEAF),
        right=np.where(is_split, joined("children_right") + root, LEAF),
        feature=np.where(is_split, joined("feature"), LEAF),
        threshold=np.where(is_split, round_down(joined("threshold")), 0),
        rule=np.full(len(root), Rule.THRESHOLD),
        nan_left=is_split & (joined("missing_go_to_left") != 0),
        value=np.where(is_split, 0, joined("value")[:, 0, -1] / len(trees)),
        cover=joined("weighted_n_node_samples"),
        category_counts=np.zeros_like(root),
        categories=np.empty(0),
    )


def _check(forest: Any) -> None:
    if not hasattr(forest, "estimators_"):
        raise ValueError(f"The {type(forest).__name__} has no trees: fit it first")
    if forest.n_outputs_ != 1:
        raise ValueError(f"The forest has {forest.n_outputs_} outputs; only one can be scored")
    if getattr(forest, "n_classes_", 2) != 2:
        raise ValueError(f"A classifier must be binary, but this one has {forest.n_classes_} class(es)")
