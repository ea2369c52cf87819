"""Learn which way contacts lie: from the planes that also part the rocks in holes that their tree never saw.

The result is a pool of normals, not one ellipsoid, so flat cover, dipping beds and steep dykes can all be in it.
"""

import numpy as np

from gossan.models.blocks.planting import Habit, Nursery
from gossan.models.blocks.trees import Tree
from gossan.models.trees.simd import kernel

POOL = 2000
DRAPED = 0.1  # the share of planes that follow the ground, before anything is learnt
UNLEARNT = 0.15  # the share of the pool that stays open to any orientation
GENERATIONS, ROUNDS = 3, 5
SCOUT = Habit(share=1 / 2, draws=6, turns=3, leaf=8)


def any_normals(count: int = POOL) -> np.ndarray:
    normals = np.zeros((count, 4), np.float32)
    normals[:, :3] = np.random.default_rng(0).normal(size=(count, 3))
    normals[: round(count * DRAPED)] = 0, 0, 0, 1
    return normals / np.linalg.norm(normals, axis=1, keepdims=True)


def learnt_normals(nursery: Nursery) -> np.ndarray:
    """Each generation of trees draws from the planes of the last, in proportion to their worth in other holes."""
    normals, fresh = any_normals(), any_normals(round(POOL * UNLEARNT))
    for _ in range(GENERATIONS):
        grown = [each for _ in range(ROUNDS) for each in nursery.round(SCOUT, normals)]
        worth = np.concatenate([_worth(tree, nursery, unseen) for tree, unseen in grown]).clip(0)
        if worth.any():
            tried = np.concatenate([tree.planes[:, :4] for tree, _ in grown])
            normals = np.concatenate([nursery.rng.choice(tried, POOL - len(fresh), p=worth / worth.sum()), fresh])
    return normals


def poles(normals: np.ndarray) -> dict[str, list[float] | float]:
    """The learnt planes as geologists give them, in degrees, and the share that follow the ground instead."""
    learnt = normals[: POOL - round(POOL * UNLEARNT)].astype(float)
    draped = np.abs(learnt[:, 3]) > 0.5
    east, north, up = (learnt[~draped, :3] * np.where(learnt[~draped, 2:3] < 0, -1, 1)).T
    return {
        "dip": np.degrees(np.arctan2(np.hypot(east, north), up)).round(1).tolist(),
        "dip_direction": (np.degrees(np.arctan2(east, north)) % 360).round(1).tolist(),
        "draped": float(draped.mean()),
    }


def _worth(tree: Tree, nursery: Nursery, unseen: np.ndarray) -> np.ndarray:
    shape = len(tree.child), 2, nursery.channels
    cells = np.ravel_multi_index((tree.leaves(nursery.points), unseen, nursery.labels), shape)
    return _agreement(tree.child, np.bincount(cells, minlength=np.prod(shape)).reshape(shape))


@kernel
def _agreement(child: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """How far each split's contrast in rock, among the samples seen, recurs among the unseen. Chance gives 0.

    `counts` holds each leaf's samples by (unseen, rock), and is summed up the tree in place.
    """
    worth = np.zeros(len(child))
    for node in range(len(child) - 1, -1, -1):
        if child[node] > 0:
            one, other = counts[child[node]], counts[child[node] + 1]
            seen, unseen = (one[0].sum(), other[0].sum()), (one[1].sum(), other[1].sum())
            for rock in range(counts.shape[2]):
                counts[node, 0, rock], counts[node, 1, rock] = (
                    one[0, rock] + other[0, rock],
                    one[1, rock] + other[1, rock],
                )
                contrast = one[0, rock] / seen[0] - other[0, rock] / seen[1]
                worth[node] += contrast * (one[1, rock] * unseen[1] - other[1, rock] * unseen[0])
            worth[node] /= max(unseen[0] + unseen[1], 1)
    return worth
