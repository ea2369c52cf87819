"""Exact path-dependent TreeSHAP for trees of any depth, as an integral.

On the path to a leaf of value v, let z[j] be the share of the cover that follows the splits on
feature j, and o[j] be 1 if the cell follows them all, else 0. With g[j] = z[j] (1 - t) + o[j] t,
the leaf gives feature i the Shapley value

    v * integral from 0 to 1 of (o[i] - z[i]) / g[i] * product of all g[j] dt.

The integrand is a polynomial of lower degree than the path is long, so Gauss-Legendre quadrature
is exact. Leaves share the work: a depth-first tour builds the product on the way down, and on the
way up credits each split with the leaves below it. Where a feature comes up again on a path, the
later split takes out the earlier one's terms and puts in its own.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from gossan.models.trees.ensemble import LEAF, Ensemble
from gossan.models.trees.keys import goes_right, with_fields
from gossan.models.trees.simd import LANES, aligned_zeros, inlined, kernel, load, splat, store, where

# One step of the tour's path: the node reached, z of the feature split on to reach it, and the
# depth of the last step before that split on the same feature, or zero.
STEP = np.dtype([("node", "i8"), ("z", "f8"), ("earlier", "i8")], align=True)


class Tour(NamedTuple):
    """The trees to explain."""

    nodes: np.ndarray
    roots: np.ndarray
    n_points: np.ndarray  # Of each tree's quadrature rule.
    rules: np.ndarray  # [n, q] is the q-th point and weight of the n-point rule.
    height: int


class Path(NamedTuple):
    """The tour's state at each depth from the root to where it is."""

    steps: np.ndarray
    follows: np.ndarray  # o, for each cell.
    product: np.ndarray  # Of g down to here, for each quadrature point and cell.
    below: np.ndarray  # The sum of v * product over the leaves seen so far under here.


def plan_tour(ensemble: Ensemble, tests: np.ndarray, trees: np.ndarray, row: np.ndarray) -> Tour:
    """A tour of some trees that credits each split to its `row` of the sums."""
    heights = ensemble.heights[trees]
    n_points = (np.minimum(heights, ensemble.n_features) + 1) // 2
    nodes = with_fields(
        tests,
        left=ensemble.left,
        right=ensemble.right,
        feature=ensemble.feature,
        row=row.astype(np.int32),
        share=ensemble.share,
        value=ensemble.value,
    )
    rules = _gauss_legendre(int(n_points.max(initial=0)))
    return Tour(nodes, ensemble.roots[trees], n_points, rules, int(heights.max(initial=0)))


@cache
def _gauss_legendre(most: int) -> np.ndarray:
    rules = np.zeros((most + 1, most, 2))
    for n in range(1, most + 1):
        points, weights = np.polynomial.legendre.leggauss(n)
        rules[n, :n] = np.column_stack([points + 1, weights]) / 2
    return rules


def add_by_tour(tour: Tour, keys: np.ndarray, sums: np.ndarray) -> None:
    """Add the trees' SHAP values to `sums`, of shape (blocks, rows, LANES)."""
    depths = tour.height + 1
    product, below = aligned_zeros((2, depths, tour.rules.shape[1], LANES), np.float64)
    path = Path(np.zeros(depths, STEP), aligned_zeros((depths, LANES), np.int8), product, below)
    path.steps["z"][0] = path.follows[0] = path.product[0] = 1
    _tour(tour, path, keys, sums)


@kernel
def _tour(tour: Tour, path: Path, keys: np.ndarray, sums: np.ndarray) -> None:
    nodes, steps = tour.nodes, path.steps
    for block in range(len(keys)):
        for tree in range(len(tour.roots)):
            rule = tour.rules[tour.n_points[tree], : tour.n_points[tree]]
            depth, steps[0].node = 0, tour.roots[tree]
            ahead = nodes[steps[0].node].left
            while depth > 0 or ahead != LEAF:
                if ahead != LEAF:
                    depth += 1
                    _extend(nodes, steps, depth, ahead)
                    _descend(nodes, path, depth, rule, keys[block])
                    ahead = nodes[ahead].left
                else:
                    split = nodes[steps[depth - 1].node]
                    _ascend(path, depth, rule, sums[block, split.row])
                    ahead = split.right if steps[depth].node == split.left else LEAF
                    depth -= 1


@inlined
def _extend(nodes: np.ndarray, steps: np.ndarray, depth: int, node: int) -> None:
    feature, earlier = nodes[steps[depth - 1].node].feature, depth - 1
    while earlier > 0 and nodes[steps[earlier - 1].node].feature != feature:
        earlier -= 1
    step = steps[depth]
    step.node, step.z, step.earlier = node, steps[earlier].z * nodes[node].share, earlier


@inlined
def _descend(nodes: np.ndarray, path: Path, depth: int, rule: np.ndarray, keys: np.ndarray) -> None:
    step, split = path.steps[depth], nodes[path.steps[depth - 1].node]
    node, z_earlier = nodes[step.node], path.steps[step.earlier].z
    agrees = goes_right(split, keys) == (step.node == split.right)
    store(path.follows, depth, where(agrees, load(path.follows, step.earlier), 0))
    for q in range(len(rule)):
        t, here = rule[q, 0], depth * path.product.shape[1] + q
        g_earlier = z_earlier * (1 - t) + t
        strayed = where(load(path.follows, step.earlier) > 0, step.z * (1 - t) / g_earlier, node.share)
        change = where(load(path.follows, depth) > 0, (step.z * (1 - t) + t) / g_earlier, strayed)
        product = load(path.product, here - path.product.shape[1]) * change
        store(path.product, here, product)
        store(path.below, here, product * node.value)


@inlined
def _ascend(path: Path, depth: int, rule: np.ndarray, sums: np.ndarray) -> None:
    step = path.steps[depth]
    z_earlier = path.steps[step.earlier].z
    credit = splat(0.0)
    for q in range(len(rule)):
        t, weight, here = rule[q, 0], rule[q, 1], depth * path.below.shape[1] + q
        counted = (1 - z_earlier) / (z_earlier * (1 - t) + t)
        following, straying = (1 - step.z) / (step.z * (1 - t) + t) - counted, -1 / (1 - t) - counted
        below, above = load(path.below, here), here - path.below.shape[1]
        credit = credit + below * where(load(path.follows, depth) > 0, weight * following, weight * straying)
        store(path.below, above, load(path.below, above) + below)
    # For a cell that had strayed on this feature already, the split changes nothing.
    store(sums, 0, load(sums, 0) + where(load(path.follows, step.earlier) > 0, credit, 0.0))
