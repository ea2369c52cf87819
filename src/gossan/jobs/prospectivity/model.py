"""A trained model as it is published: JSON and plain arrays, so that loading it runs no code."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gossan.features.neighbourhood import Ranks, fit_ranks
from gossan.grid import Window
from gossan.jobs.outputs import load_model
from gossan.jobs.prospectivity.estimators import SCORER
from gossan.jobs.prospectivity.features import Cube, Feature, Signal, layers_of
from gossan.models import Scorer, load_scorer
from gossan.models.prospectivity.explanation import grouped, summed_contributions
from gossan.models.storage import read_description, write_description

REFITS = "refits"
LEARNT = "report.json"
UNDERSTANDING = "understanding.json"
SITES = "sites.json"
PERCENTILE_LEVELS = np.r_[np.linspace(0, 0.9, 91), np.linspace(0.901, 1, 100)]


@dataclass(frozen=True)
class Model:
    """Whole-map statistics are frozen here, so that new evidence moves scores only where it lies."""

    scorer: Scorer
    features: list[Feature]  # only those that it uses
    percentiles: Ranks
    layers: set[str]  # that it or any refit of it reads

    @classmethod
    def of(cls, scorer: Scorer, features: list[Feature], area_sample: np.ndarray) -> Model:
        used, pruned = scorer.pruned()
        own, percentiles = [features[n] for n in used], fit_ranks(scorer.score(area_sample), PERCENTILE_LEVELS)
        return cls(pruned, own, percentiles, set(layers_of(own)))

    @classmethod
    def load(cls, folder: Path) -> Model:
        stored = load_model(read_description, folder)
        ranks, units = stored["ranks"], stored["units"]
        features = [
            Feature(Signal(layer, _pairs(ranks.get(layer, [])), unit, tuple(units.get(layer, []))), statistic)
            for layer, unit, statistic in stored["features"]
        ]
        scorer = load_model(load_scorer, folder / SCORER)
        return cls(scorer, features, _pairs(stored["percentiles"]), set(stored["layers"]))

    def save(self, folder: Path, about: dict[str, Any]) -> None:
        self.scorer.save(folder / SCORER)
        stored = {
            "features": [[signal.layer, signal.unit, statistic] for signal, statistic in self.features],
            "ranks": {signal.layer: signal.ranks for signal, _ in self.features if signal.ranks},
            "units": {signal.layer: signal.units for signal, _ in self.features if signal.units},
            "percentiles": self.percentiles,
            "layers": sorted(self.layers),
        }
        write_description(folder, {"name": about["name"], "settings": about, **stored})

    def contributions(self, cube: Cube, tile: Window, cells: np.ndarray) -> dict[str, np.ndarray]:
        """What each source adds to the score at some of a tile's cells."""
        sources = grouped([cube.layers[signal.layer].source for signal, _ in self.features])
        parts = summed_contributions(self.scorer, cube.at(self.features, tile, cells, self.scorer.reach), sources)
        return dict(zip(sources, parts, strict=True))

    def threshold(self, top: float) -> float:
        """The least score in the best `top` of the area, as a map would hold it."""
        known, ranks = np.array(self.percentiles).T
        return float(np.float32(np.interp(1 - top, ranks, known)))

    def percentile(self, scores: np.ndarray) -> np.ndarray:
        known, ranks = np.array(self.percentiles).T
        return np.interp(scores, known, 100 * ranks).astype(np.float32)


def _pairs(stored: list[list[float]]) -> Ranks:
    return tuple((value, rank) for value, rank in stored)
