"""The classical checks of a grade model: variograms, ordinary kriging, and grade across contacts."""

from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import nnls
from scipy.spatial import KDTree

from gossan.models.blocks.geometry import Composites, means_by

SUPPORT = 10.0  # metres of hole that are averaged into one sample
NEIGHBOURS = 32
AT_ONCE = 2000
MOST_PAIRED = 2000
LAGS = 15
FEWEST_PAIRS = 30
CONTACT_REACH = 30.0  # metres down the hole
CONTACT_STEPS = 6
MOST_CONTACTS = 6


class AssayedLengths(NamedTuple):
    """One element, averaged over even lengths of hole."""

    xyz: np.ndarray
    holes: np.ndarray
    grade: np.ndarray

    @classmethod
    def of(cls, samples: Composites, element: int) -> Self:
        known = samples.take(~np.isnan(samples.grades[:, element]))
        stretches = known.stretches(SUPPORT, by_rock=False)
        holes = known.holes[np.unique(stretches, return_index=True)[1]]
        return cls(means_by(stretches, known.points[:, :3]), holes, means_by(stretches, known.grades[:, element]))


class ExperimentalVariogram(NamedTuple):
    lags: np.ndarray  # metres
    gamma: np.ndarray  # as a share of the variance


class Exponential(NamedTuple):
    nugget: float
    sill: float
    reach: float  # the practical range

    @classmethod
    def fitted(cls, variogram: ExperimentalVariogram) -> Self:
        """Short lags count most, since kriging leans on them."""
        if len(variogram.lags) < 3:
            return cls(1.0, 0.0, SUPPORT)
        weight = variogram.lags**-0.5
        fits = []
        for reach in np.geomspace(variogram.lags[0], 4 * variogram.lags[-1], 30):
            terms = np.column_stack([weight, weight * (1 - np.exp(-3 * variogram.lags / reach))])
            (nugget, sill), misfit = nnls(terms, weight * variogram.gamma)
            fits.append((misfit, cls(max(nugget, 0.02), sill, reach)))
        return min(fits)[1]

    def at(self, lags: np.ndarray) -> np.ndarray:
        return self.nugget + self.sill * (1 - np.exp(-3 / self.reach * lags))


def variograms(assayed: AssayedLengths) -> dict[str, ExperimentalVariogram]:
    """Out to a quarter of the drilling's width. A direction takes the pairs within 30° of it."""
    xyz, holes, grade = (each[np.random.default_rng(0).permutation(len(each))[:MOST_PAIRED]] for each in assayed)
    width = max(np.linalg.norm(np.ptp(xyz, axis=0)) / 4, 3 * SUPPORT)
    one, other = KDTree(xyz).query_pairs(width, output_type="ndarray").T
    offsets = np.abs(xyz[one] - xyz[other])
    lags = np.linalg.norm(offsets, axis=1)
    gamma = (grade[one] - grade[other]) ** 2 / 2 / (grade.var() or 1)
    steps = (np.sqrt(lags / width) * LAGS).astype(int)  # finer at short lags
    east, north, up = (offsets > np.cos(np.radians(30)) * lags[:, None]).T
    directions = {
        "All directions": lags > 0,
        "Down the hole": holes[one] == holes[other],
        "East": east,
        "North": north,
        "Vertical": up,
    }

    def variogram(pairs: np.ndarray) -> ExperimentalVariogram:
        count = np.bincount(steps[pairs], minlength=1)
        enough = count >= FEWEST_PAIRS
        return ExperimentalVariogram(
            *(np.bincount(steps[pairs], each[pairs], 1)[enough] / count[enough] for each in (lags, gamma))
        )

    return {name: variogram(pairs) for name, pairs in directions.items()}


def kriged(assayed: AssayedLengths, points: np.ndarray) -> np.ndarray:
    """Ordinary kriging with an isotropic variogram, across contacts."""
    model = Exponential.fitted(variograms(assayed)["All directions"])
    tree = KDTree(assayed.xyz)
    count = min(NEIGHBOURS, len(assayed.grade))
    estimates = np.empty(len(points))
    for start in range(0, len(points), AT_ONCE):
        some = points[start : start + AT_ONCE, :3]
        distances, near = tree.query(some, range(1, count + 1))
        offsets = assayed.xyz[near] - some[:, None]
        squares = distances[:, :, None] ** 2 + distances[:, None] ** 2 - 2 * offsets @ offsets.swapaxes(1, 2)
        system = np.ones((len(some), count + 1, count + 1))
        system[:, :-1, :-1] = model.at(np.sqrt(squares.clip(0)))
        system[:, range(count + 1), range(count + 1)] = 0
        right = np.column_stack([model.at(distances), np.ones(len(some))])
        weights = np.linalg.solve(system, right[..., None])[:, :-1, 0]
        estimates[start : start + AT_ONCE] = (weights * assayed.grade[near]).sum(axis=1)
    return estimates.clip(0)


class ContactProfile(NamedTuple):
    rocks: tuple[int, int]
    crossings: int
    distances: np.ndarray  # down the hole from the contact, negative in the first rock
    grades: np.ndarray


def contact_profiles(samples: Composites, element: int, composite: float) -> list[ContactProfile]:
    """Mean assays on each side of the contacts that holes cross most often. Samples are in order down each hole."""
    labels = samples.labels
    assays = samples.assays[:, element]
    steps = np.linalg.norm(np.diff(samples.points[:, :3], axis=0), axis=1)
    joined = (np.diff(samples.holes) == 0) & (steps < 1.5 * composite)
    runs = np.r_[0, np.cumsum(~joined | (np.diff(labels) != 0))]
    sampled = samples.logged & ~np.isnan(assays)
    uppers = np.flatnonzero(joined & (np.diff(labels) != 0) & sampled[:-1] & sampled[1:])
    pairs = np.sort(np.column_stack([labels[uppers], labels[uppers + 1]]), axis=1)
    kinds, kind, crossings = np.unique(pairs, axis=0, return_inverse=True, return_counts=True)
    away = np.arange(max(round(CONTACT_REACH / composite), 2))
    profiles = []
    for number in np.argsort(-crossings, kind="stable")[:MOST_CONTACTS]:
        upper = uppers[kind == number, None]
        rows = np.vstack([upper - away, upper + 1 + away])
        held = rows.clip(0, len(labels) - 1)
        own = (rows == held) & (runs[held] == runs[rows[:, :1]]) & sampled[held]
        sides = np.where(labels[held] == kinds[number, 0], -1, 1)
        groups = np.unique((sides * (1 + away * CONTACT_STEPS // len(away)))[own], return_inverse=True)[1]
        distances = means_by(groups, (sides * (away + 0.5) * composite)[own])
        rocks = int(kinds[number, 0]), int(kinds[number, 1])
        profiles.append(ContactProfile(rocks, int(crossings[number]), distances, means_by(groups, assays[held][own])))
    return profiles
