"""Why the model favours a place: its leading evidence in words, and the known deposits that it most resembles."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from gossan.features.neighbourhood import surroundings
from gossan.grid import Window
from gossan.jobs.prospectivity.features import Cube, layers_of, unit_name
from gossan.jobs.prospectivity.model import Model
from gossan.jobs.prospectivity.piecemeal import Results, by_tile
from gossan.jobs.protocol import Job
from gossan.models.prospectivity.explanation import grouped, most_alike
from gossan.models.windows import cropped
from gossan.reports import wording
from gossan.store.layers import Layer

LEADING, NOTABLE = 4, 0.05  # sources named, and the least part of the score that is a reason


class Reason(NamedTuple):
    part: float  # of the score
    source: str
    title: str
    words: str
    layer: str | None  # none, for a confidential source


class Explanation(NamedTuple):
    reasons: list[Reason]  # from the most favourable to the least
    alike: list[tuple[int, float]]  # known deposits' cells, and their likeness

    def leading(self, sign: int = 1) -> list[Reason]:
        """The strongest layer of each of the sources that count most for the place or, with -1, against it."""
        totals, strongest = dict[str, float](), dict[str, Reason]()
        for reason in self.reasons[::sign]:
            totals[reason.source] = totals.get(reason.source, 0) + sign * reason.part
            strongest.setdefault(reason.source, reason)
        sources = sorted((source for source in totals if totals[source] > NOTABLE), key=lambda each: -totals[each])
        chosen = [strongest[source] for source in sources]
        if len(totals) < LEADING:  # one source may hold all the evidence
            chosen += [each for each in self.reasons[::sign] if each not in chosen and sign * each.part > 2 * NOTABLE]
        return chosen[:LEADING]


def title(layer: Layer) -> str:
    if layer.derivation == "components":
        return f"{layer.description.partition(' (')[0]} in {layer.source}"
    supplied = layer.role in ("field", "classes", "derived") and not layer.derivation
    return wording.title_of(layer.name, layer.source, layer.description, supplied)


@dataclass(frozen=True)
class Explainer:
    job: Job
    cube: Cube
    model: Model
    version: str  # of the model
    understanding: dict[str, Any]

    def at(self, cells: np.ndarray) -> list[Explanation]:
        features, groups = self.model.features, self.job.grid.by_tile(cells)
        codes = [self.cube.codes(signal) for signal, _ in features]
        arrays = [self.cube.layers[name].array for name in layers_of(features)]
        places = {tile: np.sort(cells[which]) for tile, which in groups.items()}
        inputs: dict[Window, object] = {
            tile: [self.version, own, codes, [self.job.ledger.digests(each, surroundings(tile)) for each in arrays]]
            for tile, own in places.items()
        }
        found: dict[int, Explanation] = {}
        for tile, own in by_tile(self.job, "reasons", inputs, partial(_at, self.cube, self.model, places)).items():
            found |= dict(
                zip(places[tile], map(self._explain, own["parts"], own["inputs"], own["values"]), strict=True)
            )
        return [found[cell] for cell in cells]

    @cached_property
    def _columns(self) -> dict[str, np.ndarray]:
        return grouped([feature.signal.layer for feature in self.model.features])

    @cached_property
    def _quantiles(self) -> dict[str, list[float]]:
        return {layer["name"]: layer.get("quantiles", []) for layer in self.understanding["layers"]}

    @cached_property
    def _deposits(self) -> np.ndarray:
        known = self.understanding["deposits"]
        return np.reshape(known["contributions"], (len(known["cells"]), len(known["layers"])))

    def _explain(self, parts: np.ndarray, inputs: np.ndarray, values: np.ndarray) -> Explanation:
        sums = {name: float(parts[own].sum()) for name, own in self._columns.items()}
        reasons, withheld = [], dict[str, float]()
        for (name, own), value in zip(self._columns.items(), values, strict=True):
            layer, strongest = self.cube.layers[name], own[np.argmax(parts[own] * np.sign(sums[name]))]
            if layer.source in self.job.confidential:
                withheld[layer.source] = withheld.get(layer.source, 0) + sums[name]
            else:
                words = self._words(layer, float(value), int(strongest), float(inputs[strongest]))
                reasons.append(Reason(sums[name], layer.source, title(layer), words, name))
        reasons += [Reason(part, source, source, f"{source} (confidential)", None) for source, part in withheld.items()]
        known = self.understanding["deposits"]
        alike = most_alike(np.array([sums.get(name, 0) for name in known["layers"]]), self._deposits)
        return Explanation(sorted(reasons, key=lambda each: -each.part), [(known["cells"][n], by) for n, by in alike])

    def _words(self, layer: Layer, value: float, column: int, seen: float) -> str:
        signal, statistic = self.model.features[column]
        if np.isnan(seen):
            return f"no data in {title(layer)}"
        if layer.role == "classes":
            here = None if np.isnan(value) else unit_name(layer, value)
            return wording.of_classes(layer.source, here, signal.unit, statistic, seen)
        quantiles, raised = self._quantiles[layer.name], seen > self.understanding["medians"][column]
        return wording.of_values(wording.Observation(title(layer), layer.units, value, quantiles, statistic, raised))


def _at(cube: Cube, model: Model, places: dict[Window, np.ndarray], tile: Window) -> Results:
    cells = places[tile]
    X = cube.at(model.features, tile, cells, model.scorer.reach)
    values = [cube.arrays.sample(cube.layers[name].array, cells) for name in layers_of(model.features)]
    return {"parts": model.scorer.contributions(X), "inputs": cropped(X, 0), "values": np.column_stack(values)}
