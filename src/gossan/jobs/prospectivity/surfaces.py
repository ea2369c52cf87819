"""The maps that are made from features, a strip of a tile at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from gossan.grid import Window
from gossan.jobs.prospectivity.doubt import Doubt
from gossan.jobs.prospectivity.features import Cube, Feature
from gossan.jobs.prospectivity.model import Model
from gossan.models import patches_at
from gossan.models.prospectivity.explanation import Groups, explains_exactly, grouped, summed_contributions

WINDOWS_AT_ONCE = 256


class Strip(NamedTuple):
    values: np.ndarray  # (features, rows, columns), padded by the reach
    position: dict[Feature, int]
    reach: int

    def of(self, features: list[Feature], reach: int = 0) -> np.ndarray:
        """Some of the features, padded by a reach that is no greater."""
        rows, trim = [self.position[each] for each in features], self.reach - reach
        values = self.values[:, trim : self.values.shape[1] - trim, trim : self.values.shape[2] - trim]
        return values if rows == list(range(len(values))) else values[rows]

    def score(self, model: Model) -> np.ndarray:
        return model.scorer.score_tile(self.of(model.features, model.scorer.reach))


class Surface(NamedTuple):
    arrays: list[str]
    features: list[Feature]
    reach: int
    make: Callable[[Strip], Iterable[np.ndarray]]  # one map for each array
    settings: object = None  # beyond the model


def scores(model: Model, arrays: list[str]) -> Surface:
    """The score and, given a second array, its percentile."""
    return Surface(arrays, model.features, model.scorer.reach, partial(_scores, model, len(arrays) > 1))


def contributions(model: Model, cube: Cube, arrays: dict[str, str], top: float) -> Surface:
    """Each source's, into its array. Where they must be estimated, they are made for the best ground only."""
    columns = grouped([cube.layers[signal.layer].source for signal, _ in model.features])
    groups = {source: columns.get(source, np.empty(0, int)) for source in arrays}
    least = None if explains_exactly(model.scorer) else model.threshold(top)
    make = partial(_contributions, model, groups, least)
    return Surface([*arrays.values()], model.features, model.scorer.reach, make, [groups, least])


def uncertainty(model: Model, doubt: Doubt, array: str) -> Surface:
    features = list(dict.fromkeys(feature for each in doubt.refits for feature in each.features))
    reach = max(each.scorer.reach for each in (model, *doubt.refits))
    return Surface([array], features, reach, partial(_spread, doubt.refits))


def novelty(model: Model, doubt: Doubt, array: str) -> Surface:
    return Surface([array], doubt.watched, model.scorer.reach, partial(_novelty, doubt))


def make_tile(cube: Cube, surfaces: Sequence[Surface], tile: Window) -> Iterator[tuple[str, np.ndarray]]:
    """Each feature is made once for all the surfaces of one reach."""
    for reach in {surface.reach for surface in surfaces}:
        alike = [surface for surface in surfaces if surface.reach == reach]
        features = list(dict.fromkeys(feature for surface in alike for feature in surface.features))
        position = {feature: n for n, feature in enumerate(features)}
        maps = {array: np.full(tile.shape, np.nan, np.float32) for surface in alike for array in surface.arrays}
        for window, values in cube.strips(features, tile, reach):
            for surface in alike:
                for array, made in zip(surface.arrays, surface.make(Strip(values, position, reach)), strict=True):
                    maps[array][window.within(tile)] = made
        yield from maps.items()


def _scores(model: Model, ranked: bool, strip: Strip) -> list[np.ndarray]:
    values = strip.score(model).astype(np.float32)
    return [values, model.percentile(values)] if ranked else [values]


def _contributions(model: Model, groups: Groups, least: float | None, strip: Strip) -> np.ndarray:
    scorer = model.scorer
    values = strip.of(model.features, scorer.reach)
    if least is None:
        return summed_contributions(scorer, values.reshape(len(values), -1).T, groups).reshape(-1, *values.shape[1:])
    best = scorer.score_tile(values).astype(np.float32) >= least
    parts, cells = np.full((len(groups), *best.shape), np.nan), np.argwhere(best)
    for start in range(0, len(cells), WINDOWS_AT_ONCE):
        rows, columns = cells[start : start + WINDOWS_AT_ONCE].T
        parts[:, rows, columns] = summed_contributions(scorer, patches_at(values, rows, columns, scorer.reach), groups)
    return parts


def _spread(refits: list[Model], strip: Strip) -> list[np.ndarray]:
    if not refits:
        return [np.array(np.nan)]
    each = [strip.score(refit) for refit in refits]
    mean = sum(each) / len(each)
    return [np.sqrt(sum((own - mean) ** 2 for own in each) / (len(each) - 1))]


def _novelty(doubt: Doubt, strip: Strip) -> list[np.ndarray]:
    values = strip.of(doubt.watched)
    return [doubt.novelty.of(values.reshape(len(values), -1)).reshape(values.shape[1:])]
