"""Validation on held-out blocks of ground, beside a control that uses no evidence."""

import math
from collections.abc import Callable, Iterable
from itertools import product
from typing import Any, NamedTuple

import numpy as np

FOLDS = 5
BLOCKS_IN_AREA = 40
CURVE = np.linspace(0, 1, 201)

Mapper = Callable[..., Iterable[Any]]  # `map`, or a stand-in that works in parallel


class Fold(NamedTuple):
    train: np.ndarray
    test: np.ndarray


def choose_block(area: float, cell: float, deposits: np.ndarray) -> float:
    """A block's side: about forty to the area, but small enough to spread the deposits over every fold."""
    block = math.sqrt(area / BLOCKS_IN_AREA)
    while block > 20 * cell and len(np.unique(blocks_of(deposits, block))) < FOLDS:
        block /= 2
    return float(f"{max(block, 5 * cell):.2g}")


def spatial_folds(xy: np.ndarray, deposit: np.ndarray, block: float, buffer: float) -> list[Fold]:
    """Deal square blocks into folds with like numbers of deposits. No fold trains within `buffer` of its blocks."""
    blocks, member = np.unique(blocks_of(xy, block), return_inverse=True)
    deposits, rows = np.bincount(member, deposit), np.bincount(member)
    fold_of_block = np.empty(len(blocks), int)
    dealt_deposits, dealt_rows = np.zeros(FOLDS), np.zeros(FOLDS)
    shuffled = np.random.default_rng(0).permutation(len(blocks))
    for n in shuffled[np.argsort(-deposits[shuffled], kind="stable")]:
        fold = fold_of_block[n] = (dealt_deposits if deposits[n] else dealt_rows).argmin()
        dealt_deposits[fold] += deposits[n]
        dealt_rows[fold] += rows[n]
    touched = np.array([blocks_of(xy + offset, block) for offset in product((-buffer, 0, buffer), repeat=2)])
    return [
        Fold(np.isin(touched, blocks[fold_of_block == fold]).sum(axis=0) == 0, fold_of_block[member] == fold)
        for fold in np.unique(fold_of_block)
    ]


def nearness(xy: np.ndarray, deposit: np.ndarray, folds: list[Fold]) -> np.ndarray:
    """The control: held-out ground scored only by how near it is to a deposit that its fold knows."""
    from scipy.spatial import KDTree

    scores = np.empty(len(xy))
    for train, test in folds:
        scores[test] = -KDTree(xy[train & deposit]).query(xy[test])[0]
    return scores


def share_above(scores: np.ndarray, among: np.ndarray) -> np.ndarray:
    """The share of `among` that outranks each score. A tie counts half."""
    ordered = np.sort(among)
    return 1 - (np.searchsorted(ordered, scores) + np.searchsorted(ordered, scores, "right")) / (2 * len(ordered))


def success(deposits: np.ndarray, area: np.ndarray) -> dict[str, Any]:
    """How much of the area must be searched, best first, to find deposits with these scores."""
    searched = share_above(deposits, area)
    return {
        "search": float(searched.mean()),
        "top10": float((searched <= 0.1).mean()),
        "success_rate": {
            "area": CURVE.round(3).tolist(),
            "deposits": (searched <= CURVE[:, None]).mean(1).round(4).tolist(),
        },
    }


def blocks_of(xy: np.ndarray, block: float) -> np.ndarray:
    return np.floor(xy / block).astype(np.int64) @ [1, 1 << 32]
