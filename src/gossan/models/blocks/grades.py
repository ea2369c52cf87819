"""Estimate each rock's grade between holes, with trees of planes.

Trees split on classes of grade, so one extreme assay cannot steer them, and their leaves hold plain means, so no metal
is lost to a transform. A rock's grade is its own mean, moved up and down by several forests. Holes that the trees never
saw say how far each forest moves it. A rock whose contacts are hard gets no weight on the forests that cross them.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import nnls
from scipy.special import ndtr

from gossan.models.blocks.forest import TreeParameters, any_normals, bagging_of, learnt_normals
from gossan.models.blocks.geometry import UNLOGGED, BlockColumns, Composites, means_by
from gossan.models.blocks.trees import PlaneTrees

GRADE_CLASSES = (0.25, 0.5, 0.7, 0.85, 0.95)  # quantiles, which are closer where the metal is
STEPS = (1, 1.2, 1.5, 2, 2.5, 3, 3.5, 4, 4.5, 5, 6, 7, 8, 9)
CUTOFFS = np.r_[0, np.outer(10.0 ** np.arange(-3, 6), STEPS).round(4).ravel()]  # ppm, and round in any metric unit
DETAIL = TreeParameters(share=5 / 6, draws=5, leaf=16)
IN_ROCK = TreeParameters(share=5 / 6, draws=5, oriented=False, leaf=8)
TREND = TreeParameters(share=1 / 3, draws=10, turns=3, oriented=False, leaf=4)
FEWEST_HOLES = 5  # for a rock to have trees of its own
FEWEST_TO_CAP = 10  # assays
STRETCH = 20.0  # metres over which errors are averaged, so that the weights suit blocks and not short samples
ALIKE = 0.02  # ridge, which shares weight between forests that the holes cannot tell apart
PRIOR_HOLES = 60  # a rock with this many holes has as much say in its weights as the whole deposit


class Forests(NamedTuple):
    """A number for each of the forests that a rock's grade is read from."""

    detail: float  # of all assays, across contacts
    trend: float  # the same, but smoother
    relative: float  # of all assays, each over its own rock's mean
    own: float  # of the rock's assays alone


TREES = Forests(detail=96, trend=72, relative=60, own=60)


class GradeForest(NamedTuple):
    trees: PlaneTrees
    unseen: np.ndarray  # each sample's estimate from other holes alone


@dataclass(frozen=True)
class RockGrades:
    """One element's model. Arrays have a row for each rock."""

    shared: list[PlaneTrees]  # the forests that all rocks read, in the order of `Forests`
    own: dict[int, PlaneTrees]
    weights: np.ndarray  # of the shared forests, and last of the rock's own
    offsets: np.ndarray
    ceilings: np.ndarray  # the greatest capped assay; NaN for a rock with no assays

    @classmethod
    def across_contacts(cls, trees: PlaneTrees, rocks: int) -> Self:
        """Every rock has the same grade, as in the models that Gossan 0.1 stored."""
        return cls([trees], {}, np.tile([1.0, 0.0], (rocks, 1)), np.zeros(rocks), np.full(rocks, np.inf))

    @property
    def assayed(self) -> np.ndarray:
        return ~np.isnan(self.ceilings)

    def by_rock(self, where: np.ndarray | BlockColumns, wanted: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """The grade that each of the `wanted` rocks would have there, if it has assays."""
        shared = [trees.mean(where) for trees in self.shared]
        for rock in np.flatnonzero(wanted & self.assayed).tolist():
            forests = [*shared, self.own[rock].mean(where)] if rock in self.own else shared
            grade = np.full(shared[0].shape, self.offsets[rock])
            for weight, values in zip(self.weights[rock], forests, strict=False):
                grade += weight * values
            yield rock, grade.clip(0, self.ceilings[rock], out=grade)

    def at(self, points: np.ndarray) -> np.ndarray:
        """With a column for each rock, which is zero if the rock has no assays."""
        grades = np.zeros((len(points), len(self.offsets)))
        for rock, grade in self.by_rock(points, self.assayed):
            grades[:, rock] = grade
        return grades

    def arrays(self) -> dict[str, np.ndarray]:
        forests = {f"shared {n}": trees for n, trees in enumerate(self.shared)}
        forests |= {f"own {rock}": trees for rock, trees in self.own.items()}
        parts = {f"{name} {part}": array for name, trees in forests.items() for part, array in trees._asdict().items()}
        return {"weights": self.weights, "offsets": self.offsets, "ceilings": self.ceilings, **parts}

    @classmethod
    def of(cls, arrays: Mapping[str, np.ndarray], rocks: int) -> Self:
        if "weights" not in arrays:
            return cls.across_contacts(PlaneTrees(**arrays), rocks)

        def forests(kind: str) -> dict[int, PlaneTrees]:
            numbers = [n for n in range(rocks + len(TREES)) if f"{kind} {n} planes" in arrays]
            return {n: PlaneTrees(*(arrays[f"{kind} {n} {part}"] for part in PlaneTrees._fields)) for n in numbers}

        shared = list(forests("shared").values())
        return cls(shared, forests("own"), arrays["weights"], arrays["offsets"], arrays["ceilings"])


class GradeFit(NamedTuple):
    model: RockGrades
    softness: np.ndarray  # the weight that each rock gives to assays across its contacts


def above(by_grade: np.ndarray) -> np.ndarray:
    """Totals at or above each of the CUTOFFS, from those between one and the next along the last axis."""
    return by_grade[..., ::-1].cumsum(axis=-1)[..., ::-1]


def unsmoothed(by_grade: np.ndarray, variance: float) -> np.ndarray:
    """Tonnes and metal above the CUTOFFS, were each class of grade to scatter lognormally with this relative variance.

    `by_grade` has a row of tonnes and a row of metal. The metal in all is unchanged.
    """
    tonnes, metal = by_grade
    spread = np.sqrt(np.log1p(max(variance, 1e-12)))
    grade = np.divide(metal, tonnes, out=np.zeros(len(tonnes)), where=tonnes > 0)
    lead = np.log(grade.clip(1e-12) / CUTOFFS[:, None].clip(1e-300)) / spread
    return np.array([ndtr(lead - spread / 2) @ tonnes, ndtr(lead + spread / 2) @ metal])


def top_cut(assays: np.ndarray) -> float:
    """The 98th percentile, times its ratio to the 90th or else by two, whichever is more.

    That cuts at most about one in 400 of a lognormal population.
    """
    positive = assays[assays > 0]
    if len(positive) < FEWEST_TO_CAP:
        return np.inf
    high, higher = np.quantile(positive, [0.9, 0.98], method="lower")
    return float(higher * max(higher / high, 2))


def capped(samples: Composites) -> Composites:
    """Each rock has its own top cut for each element."""
    grades = samples.grades.copy()
    for rock in np.unique(samples.labels):
        own = samples.labels == rock
        grades[own] = np.minimum(grades[own], [top_cut(assays) for assays in grades[own].T])
    return replace(samples, grades=grades)


def fit_grades(samples: Composites, element: int, normals: np.ndarray, seed: int) -> GradeFit:
    """Grade may follow the contacts, whose `normals` are given, or planes of its own."""
    samples = samples.take(~np.isnan(samples.grades[:, element]))
    grade = samples.grades[:, element]
    labels = samples.labels
    rocks = len(samples.rocks)
    rows = {int(rock): np.flatnonzero(labels == rock) for rock in np.unique(labels[samples.logged])}
    means = np.zeros(rocks + 1)  # the last is for samples with no log
    means[list(rows)] = [grade[own].mean() for own in rows.values()]
    everywhere = bagging_of(samples.points, _classes(grade), samples.holes, seed)[0]
    either = np.concatenate([normals, any_normals()])
    learnt = np.concatenate([learnt_normals(everywhere), either])

    def forest(some: np.ndarray, values: np.ndarray, parameters: TreeParameters, trees: float) -> GradeForest:
        planes = learnt if parameters.oriented else either
        return grade_forest(samples.points[some], values, samples.holes[some], parameters, planes, int(trees), seed)

    every = np.arange(len(grade))
    shared = [forest(every, grade, DETAIL, TREES.detail), forest(every, grade, TREND, TREES.trend)]
    unseen = np.zeros((len(grade), len(TREES)))
    unseen[:, :2] = np.column_stack([each.unseen for each in shared])
    if len(scaled := np.flatnonzero(means[labels] > 0)):
        shared.append(forest(scaled, grade[scaled] / means[labels[scaled]], IN_ROCK, TREES.relative))
        unseen[scaled, 2] = shared[-1].unseen * means[labels[scaled]]
    own_trees = {}
    for rock, own in rows.items():
        if len(np.unique(samples.holes[own])) >= FEWEST_HOLES and np.ptp(grade[own]):
            own_trees[rock], unseen[own, 3] = forest(own, grade[own], IN_ROCK, TREES.own)

    centres = np.zeros((rocks + 1, len(TREES)))
    ceilings = np.full(rocks, np.nan)
    for rock, own in rows.items():
        centres[rock] = unseen[own].mean(axis=0)
        ceilings[rock] = grade[own].max()
    weights = _weights(samples, unseen - centres[labels], grade - means[labels])
    softness = weights[:, :2].sum(axis=1)
    offsets = means[:-1] - (weights * centres[:-1]).sum(axis=1)
    weights[:, 2] *= means[:-1]
    own_trees = {rock: trees for rock, trees in own_trees.items() if weights[rock, 3]}
    return GradeFit(RockGrades([each.trees for each in shared], own_trees, weights, offsets, ceilings), softness)


def grade_forest(
    points: np.ndarray,
    grade: np.ndarray,
    holes: np.ndarray,
    parameters: TreeParameters,
    normals: np.ndarray,
    trees: int,
    seed: int,
) -> GradeForest:
    bagging, origin = bagging_of(points, _classes(grade), holes, seed, grade)
    grown = bagging.grown(parameters, normals, trees)
    unseen = np.nan_to_num(bagging.unseen_means(grown)[:, 0], nan=grade.mean())
    return GradeForest(PlaneTrees.of([tree for tree, _ in grown], origin), unseen)


def network_input(samples: Composites, element: int, seed: int) -> GradeForest:
    """Grade alone, with no rock, as the network reads it. Every sample gets an estimate from other holes."""
    grade = samples.grades[:, element]
    known = ~np.isnan(grade)
    bagging, origin = bagging_of(
        samples.points[known], _classes(grade[known]), samples.holes[known], seed, grade[known]
    )
    grown = bagging.grown(TreeParameters(share=1 / 2, draws=5, leaf=8), any_normals(), 64)
    local = (samples.points - origin).astype(np.float32)
    total = np.zeros((len(grade), 1))
    count = np.zeros(len(grade))
    for tree, unseen in grown:
        elsewhere = ~np.isin(samples.holes, samples.holes[known][~unseen])
        tree.add_to(total, local, np.flatnonzero(elsewhere))
        count += elsewhere
    return GradeForest(PlaneTrees.of([tree for tree, _ in grown], origin), total[:, 0] / count)


def _classes(grade: np.ndarray) -> np.ndarray:
    """Zeros are a class apart, so that ore keeps its own classes where most core is barren."""
    positive = grade[grade > 0]
    return np.searchsorted(np.r_[0, np.quantile(positive, GRADE_CLASSES)] if len(positive) else [], grade)


def _weights(samples: Composites, moves: np.ndarray, departures: np.ndarray) -> np.ndarray:
    """Each rock's weights, from how the forests and the assays depart from their means in that rock.

    The weights need not sum to one, so they undo as much smoothing as unseen holes bear out.
    """
    stretches = samples.stretches(STRETCH)
    firsts = np.unique(stretches, return_index=True)[1]
    labels = samples.labels[firsts]
    root = np.sqrt(np.bincount(stretches)) * (labels != UNLOGGED)
    X = means_by(stretches, moves) * root[:, None]
    y = means_by(stretches, departures) * root
    usual = _ridge(X, y, np.full(len(TREES), 1 / len(TREES)), ALIKE)
    weights = np.zeros((len(samples.rocks), len(TREES)))
    for rock in np.unique(labels[labels != UNLOGGED]):
        own = labels == rock
        holes = len(np.unique(samples.holes[firsts[own]]))
        weights[rock] = _ridge(X[own], y[own], usual, PRIOR_HOLES / holes) * X[own].any(axis=0)
    return weights


def _ridge(X: np.ndarray, y: np.ndarray, prior: np.ndarray, strength: float) -> np.ndarray:
    """Non-negative weights. The prior counts for little where X varies far more than y, as beside a hard contact."""
    pull = np.sqrt(strength * (y @ y) + 1e-12)
    return nnls(np.vstack([X, pull * np.eye(len(prior))]), np.r_[y, pull * prior])[0]
