"""Why the model favours a place: its leading evidence in a geologist's words, and the deposits that it resembles."""

import math
import re
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from gossan.features.neighbourhood import surroundings
from gossan.grid import Window
from gossan.jobs.prospectivity.features import FeatureCube, layers_of
from gossan.jobs.prospectivity.model import Interpretation, MapModel
from gossan.jobs.prospectivity.tiles import TileResults, by_tile
from gossan.jobs.protocol import Job
from gossan.models.prospectivity.explanation import grouped, most_alike
from gossan.models.windows import cropped
from gossan.reports.pictures import figure
from gossan.store.fingerprints import folder_digest
from gossan.store.layers import Layer

LEADING = 4  # sources named
NOTABLE = 0.05  # the least part of the score that is a reason
LONGEST_TITLE = 60
SHORTEST_NAME = 8  # letters, from which a file's name can stand without its source's
DISTANCE = re.compile(r"Distance to (.+)")
# What a statistic's low and high values mean, where that is not just a low or a high layer.
TEXTURES = {
    "band": ("a local low in", "a local high in"),
    "residual": ("a sharp low in", "a sharp high in"),
    "contrast": ("a local low in", "a local high in"),
    "deviation": ("smooth", "variable"),
    "wide_deviation": ("broadly smooth", "broadly variable"),
}
NEARBY = 0.02  # the least share of the ground around a place at which a unit is near it
LEVELS = {0.1: "very low", 0.35: "low", 0.65: "moderate", 0.9: "high", math.inf: "very high"}


class Observation(NamedTuple):
    """A layer at one place, and the feature of it that counted most there."""

    title: str
    units: str | None
    value: float
    quantiles: Sequence[float]  # of the layer over the area
    statistic: str
    raised: bool  # whether that feature is above its median


class Reason(NamedTuple):
    part: float  # of the score
    source: str
    title: str
    words: str
    layer: str | None  # none, for a confidential source


class TargetExplanation(NamedTuple):
    reasons: list[Reason]  # from the most favourable to the least
    alike: list[int]  # known deposits' cells, from the most alike

    def leading(self, sign: int = 1) -> list[Reason]:
        """The strongest layer of each of the sources that count most for the place or, with -1, against it."""
        totals: dict[str, float] = {}
        strongest: dict[str, Reason] = {}
        for reason in self.reasons[::sign]:
            totals[reason.source] = totals.get(reason.source, 0) + sign * reason.part
            strongest.setdefault(reason.source, reason)
        sources = sorted((source for source in totals if totals[source] > NOTABLE), key=lambda each: -totals[each])
        chosen = [strongest[source] for source in sources]
        if len(totals) < LEADING:  # one source may hold all the evidence
            chosen += [each for each in self.reasons[::sign] if each not in chosen and sign * each.part > 2 * NOTABLE]
        return chosen[:LEADING]


class TargetExplainer:
    def __init__(self, job: Job, model: MapModel, interpretation: Interpretation) -> None:
        self._job = job
        self._cube = FeatureCube.of(job)
        self._model = model
        self._columns = grouped([feature.signal.layer for feature in model.features])
        self._quantiles = {layer.name: layer.quantiles or [] for layer in interpretation.layers}
        self._medians = interpretation.medians
        self._known = interpretation.deposits
        self._known_parts = np.reshape(self._known.contributions, (len(self._known.cells), len(self._known.layers)))

    def at(self, cells: np.ndarray) -> list[TargetExplanation]:
        job = self._job
        version = folder_digest(job.folder / "model")
        codes = [self._cube.codes(signal) for signal, _ in self._model.features]
        arrays = [self._cube.layers[name].array for name in layers_of(self._model.features)]
        places = {tile: np.sort(cells[which]) for tile, which in job.grid.by_tile(cells).items()}
        inputs = {
            tile: [version, own, codes, [job.ledger.digests(array, surroundings(tile)) for array in arrays]]
            for tile, own in places.items()
        }
        found: dict[int, TargetExplanation] = {}
        for tile, own in by_tile(job, "reasons", inputs, partial(_read_at, self._cube, self._model, places)).items():
            explanations = map(self._explain, own["parts"], own["inputs"], own["values"])
            found.update(zip(places[tile], explanations, strict=True))
        return [found[cell] for cell in cells]

    def _explain(self, parts: np.ndarray, inputs: np.ndarray, values: np.ndarray) -> TargetExplanation:
        sums = {name: float(parts[own].sum()) for name, own in self._columns.items()}
        reasons = []
        withheld: dict[str, float] = {}
        for (name, own), value in zip(self._columns.items(), values, strict=True):
            layer = self._cube.layers[name]
            if layer.source in self._job.confidential:
                withheld[layer.source] = withheld.get(layer.source, 0) + sums[name]
            else:
                strongest = own[np.argmax(parts[own] * np.sign(sums[name]))]
                words = self._words(layer, float(value), int(strongest), float(inputs[strongest]))
                reasons.append(Reason(sums[name], layer.source, title(layer), words, name))
        reasons += [Reason(part, source, source, f"{source} (confidential)", None) for source, part in withheld.items()]
        alike = most_alike(np.array([sums.get(name, 0) for name in self._known.layers]), self._known_parts)
        return TargetExplanation(sorted(reasons, key=lambda each: -each.part), [self._known.cells[n] for n, _ in alike])

    def _words(self, layer: Layer, value: float, column: int, seen: float) -> str:
        signal, statistic = self._model.features[column]
        if np.isnan(seen):
            return f"no data in {title(layer)}"
        if layer.role == "classes":
            here = None if np.isnan(value) else layer.unit_name(value)
            unit = signal.unit and layer.preferred_name(signal.unit)
            return describe_class(layer.source, here, unit, statistic, seen)
        raised = seen > self._medians[column]
        quantiles = self._quantiles[layer.name]
        return describe_value(Observation(title(layer), layer.units, value, quantiles, statistic, raised))


def _read_at(cube: FeatureCube, model: MapModel, places: dict[Window, np.ndarray], tile: Window) -> TileResults:
    cells = places[tile]
    X = cube.at(model.features, tile, cells, model.scorer.reach)
    values = [cube.arrays.sample(cube.layers[name].array, cells) for name in layers_of(model.features)]
    return {"parts": model.scorer.contributions(X), "inputs": cropped(X, 0), "values": np.column_stack(values)}


def title(layer: Layer) -> str:
    """A supplied layer is best known by its name, and one that Gossan made by what it is."""
    if layer.derivation == "components":
        return f"{layer.description.partition(' (')[0]} in {layer.source}"
    supplied = layer.role in ("field", "classes", "derived") and not layer.derivation
    words = layer.description.partition(", up to ")[0]
    if supplied or len(words) > LONGEST_TITLE:
        own = layer.name.removeprefix(f"{layer.source}_")
        words = own if len(own) >= SHORTEST_NAME else layer.name
    return words.replace("_", " ")


def describe_value(seen: Observation) -> str:
    subject = _within_a_sentence(seen.title)
    if math.isnan(seen.value):
        return f"the trend of {subject} nearby"
    if (distance := DISTANCE.fullmatch(seen.title)) and seen.units == "m":
        if seen.value >= seen.quantiles[-1]:
            return f"{_length(seen.value)} or more from {distance[1]}"
        return f"{_length(seen.value)} from {distance[1]}" if seen.value else f"at {distance[1]}"
    if seen.statistic in TEXTURES:
        return f"{TEXTURES[seen.statistic][seen.raised]} {subject}"
    below, through = (np.searchsorted(seen.quantiles, seen.value, side) for side in ("left", "right"))
    rank = (below + through) / 2 / len(seen.quantiles)
    level = next(word for limit, word in LEVELS.items() if rank < limit)
    return f"{level} {subject} ({' '.join(filter(None, [figure(seen.value), seen.units]))})"


def describe_class(source: str, here: str | None, unit: str | None, statistic: str, share: float) -> str:
    """`here` is the unit at the place itself. `unit` is the one that counted, with its share there or nearby."""
    if bodies := {unit, here} & {"inside", "outside"}:
        share = 1 - share if unit == "outside" else share
        unit = "inside"
    if not (unit := unit or here):
        return f"beyond {source}"
    relation = (
        "in" if unit == here else "outside" if statistic == "value" else "near" if share > NEARBY else "away from"
    )
    named = f"class {unit}" if unit.isdecimal() else unit
    return f"{relation} {source}" if bodies else f"{relation} {named} ({source})"


def _length(metres: float) -> str:
    return f"{metres:.0f} m" if metres < 999.5 else f"{figure(metres / 1000)} km"


def _within_a_sentence(title: str) -> str:
    """Lower a first word, unless it is a name or the symbol of an element."""
    return title[0].lower() + title[1:] if re.match(r"[A-Z][a-z]{3,}[ -][a-z]", title) else title
