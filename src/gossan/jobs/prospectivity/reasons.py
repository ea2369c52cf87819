"""Why the model favours a place: its leading evidence in a geologist's words, and the deposits that it resembles."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from gossan.features.neighbourhood import NEAR, WIDE, surroundings
from gossan.grid import Window
from gossan.jobs.prospectivity.features import FeatureCube, layers_of
from gossan.jobs.prospectivity.maps import CONTRIBUTION, SCORE, map_store
from gossan.jobs.prospectivity.model import Interpretation, MapModel
from gossan.jobs.prospectivity.tiles import TileResults, by_tile
from gossan.jobs.protocol import Job
from gossan.models.prospectivity.explanation import grouped, most_alike
from gossan.models.windows import cropped
from gossan.reports.pictures import figure
from gossan.store.arrays import Arrays, plane
from gossan.store.fingerprints import folder_digest
from gossan.store.layers import Layer
from gossan.store.ledger import Ledger
from gossan.store.release import Previous

LEADING = 4  # reasons that are always given
MOST_REASONS = 6
OTHER_SOURCE = 0.2  # of the strongest reason, above which another source's matters
NOTABLE = 0.05  # the least part of the score that is a reason
LONGEST_TITLE = 60
SHORTEST_NAME = 8  # letters, from which a file's name can stand without its source's
DISTANCE = re.compile(r"Distance to (.+)")
KINDS_OF_LINE = {
    r"(.+): intersection": r"an intersection of \1",
    r"(.+): strike (.+)": r"\1 that strike \2",
    r"(.+): (.+)": r"\1 (\2)",
}
ABBREVIATIONS = {
    "a?em res": "EM resistivity",
    "a?em cond": "EM conductivity",
    "aem": "AEM",
    "em": "EM",
    "tmi": "TMI",
    "rtp": "RTP",
    "mag": "magnetics",
    "grav": "gravity",
    "dem": "elevation",
    "rad (?=(k|th|u|dose)\\b)": "radiometric ",
    "1vd": "first vertical derivative",
    "2vd": "second vertical derivative",
}
# What a statistic's low and high values mean, where that is not just a low or a high layer.
TEXTURES = {
    "band": ("a local low in {}", "a local high in {}"),
    "residual": ("a sharp low in {}", "a sharp high in {}"),
    "contrast": ("a local low in {}", "a local high in {}"),
    "deviation": ("little change in {} within {near}", "strong contrasts in {} within {near}"),
    "wide_deviation": ("little change in {} within {wide}", "strong contrasts in {} within {wide}"),
}
SURROUNDINGS = ("low {} in the ground around", "high {} in the ground around")
NO_UNIT = "(none)"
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
    cell: float  # metres


class Reason(NamedTuple):
    part: float  # of the score
    source: str
    title: str
    words: str
    layer: str | None  # none, for a source as a whole


class TargetExplanation(NamedTuple):
    reasons: list[Reason]  # from the most favourable to the least
    alike: list[int]  # known deposits' cells, from the most alike
    evidence: Arrays | None  # from which the score was made, unless that release is gone

    def leading(self, sign: int = 1) -> list[Reason]:
        """The strongest contributions for the place or, with -1, against it.

        One source's layers often say one thing, so the strongest of any other source that matters is added.
        """
        notable = [each for each in self.reasons[::sign] if sign * each.part > NOTABLE]
        chosen = notable[:LEADING]
        for each in notable[LEADING:]:
            if each.part / notable[0].part > OTHER_SOURCE and all(each.source != own.source for own in chosen):
                chosen.append(each)
        return chosen[:MOST_REASONS]


class ScoredEvidence(NamedTuple):
    cube: FeatureCube
    ledger: Ledger


class TargetExplainer:
    def __init__(self, job: Job, model: MapModel, interpretation: Interpretation) -> None:
        self._job = job
        self._model = model
        self._columns = grouped([feature.signal.layer for feature in model.features])
        self._quantiles = {layer.name: layer.quantiles or [] for layer in interpretation.layers}
        self._medians = interpretation.medians
        self._known = interpretation.deposits
        self._known_parts = np.reshape(self._known.contributions, (len(self._known.cells), len(self._known.layers)))

    def at(self, cells: np.ndarray) -> list[TargetExplanation]:
        job = self._job
        version = folder_digest(job.folder / "model")
        places = {tile: np.sort(cells[which]) for tile, which in job.grid.by_tile(cells).items()}
        scored = _scored_evidence(job, set(places))
        # An earlier release's confidential layers are gone if `.work` was deleted.
        scored = {tile: each for tile, each in scored.items() if self._columns.keys() <= each.cube.layers.keys()}
        cubes = {tile: each.cube for tile, each in scored.items()}
        inputs = {}
        for tile, (cube, ledger) in scored.items():
            codes = [cube.codes(signal) for signal, _ in self._model.features]
            read = [ledger.digests(cube.layers[name].array, surroundings(tile)) for name in self._columns]
            inputs[tile] = [version, places[tile], codes, read]
        found: dict[int, TargetExplanation] = {}
        for tile, own in by_tile(job, "reasons", inputs, partial(_read_at, cubes, self._model, places)).items():
            explanations = map(partial(self._explain, cubes[tile]), own["parts"], own["inputs"], own["values"])
            found.update(zip(places[tile], explanations, strict=True))
        return [found.get(cell) or self._by_source(cell) for cell in cells]

    def _explain(
        self, cube: FeatureCube, parts: np.ndarray, inputs: np.ndarray, values: np.ndarray
    ) -> TargetExplanation:
        sums = {name: float(parts[own].sum()) for name, own in self._columns.items()}
        reasons = []
        withheld: dict[str, float] = {}
        for (name, own), value in zip(self._columns.items(), values, strict=True):
            layer = cube.layers[name]
            if layer.source in self._job.confidential:
                withheld[layer.source] = withheld.get(layer.source, 0) + sums[name]
            else:
                strongest = own[np.argmax(parts[own] * np.sign(sums[name]))]
                words = self._words(layer, float(value), int(strongest), float(inputs[strongest]))
                reasons.append(Reason(sums[name], layer.source, title(layer), words, name))
        reasons += [Reason(part, source, source, f"{source} (confidential)", None) for source, part in withheld.items()]
        reasons.sort(key=lambda each: -each.part)
        alike = most_alike(np.array([sums.get(name, 0) for name in self._known.layers]), self._known_parts)
        return TargetExplanation(reasons, [self._known.cells[n] for n, _ in alike], cube.arrays)

    def _by_source(self, cell: int) -> TargetExplanation:
        """The map of contributions is kept with the score, and so outlasts the evidence."""
        job = self._job
        reasons = []
        for n, source in enumerate(FeatureCube.of(job).sources):
            part = float(job.arrays.sample(plane(CONTRIBUTION.array(job), n), np.array([cell]))[0])
            if not math.isnan(part):
                reasons.append(Reason(part, source, source, f"{source}, as it was before the update", None))
        return TargetExplanation(sorted(reasons, key=lambda each: -each.part), [], None)

    def _words(self, layer: Layer, value: float, column: int, seen: float) -> str:
        signal, statistic = self._model.features[column]
        if np.isnan(seen):
            return f"no data in {title(layer)}"
        if layer.role == "classes":
            here = None if np.isnan(value) else layer.unit_name(value)
            unit = signal.unit and layer.preferred_name(signal.unit)
            return describe_class(layer.source, here, unit, statistic, seen)
        raised = bool(seen > self._medians[column])
        quantiles = self._quantiles[layer.name]
        cell = self._job.grid.cell
        return describe_value(Observation(title(layer), layer.units, value, quantiles, statistic, raised, cell))


def distinctions(explanations: list[TargetExplanation]) -> list[Reason | None]:
    """For each target, the evidence in its favour that most exceeds what the same evidence gives the median target."""
    parts = [{each.layer or each.source: each.part for each in own.reasons} for own in explanations]
    usual = {name: np.median([own[name] for own in parts if name in own]) for name in set().union(*parts)}

    def excess(reason: Reason) -> float:
        return float(reason.part - max(usual[reason.layer or reason.source], 0))

    notable = ([each for each in own.reasons if excess(each) > NOTABLE] for own in explanations)
    return [max(own, key=excess, default=None) for own in notable]


def _scored_evidence(job: Job, tiles: set[Window]) -> dict[Window, ScoredEvidence]:
    """What each tile's score was made from. Where a regional run kept the score, that is an earlier release's cube."""
    array = SCORE.array(job)
    stale = tiles & job.ledger.stale(array)
    found = dict.fromkeys(tiles - stale, ScoredEvidence(FeatureCube.of(job), job.ledger))
    earlier: Iterator[Previous] = job.previous.and_earlier() if job.previous else iter(())
    while stale and (release := next(earlier, None)):
        kept_there = release.manifest.stale.get(map_store(job), [])
        fresh = {tile for tile in stale if job.grid.bounds(tile) not in kept_there}
        if same := {tile for tile in fresh if release.ledger.inputs(array, tile) == job.ledger.inputs(array, tile)}:
            found |= dict.fromkeys(same, ScoredEvidence(FeatureCube.published(release.arrays), release.ledger))
            stale -= same
    return found


def _read_at(
    cubes: dict[Window, FeatureCube], model: MapModel, places: dict[Window, np.ndarray], tile: Window
) -> TileResults:
    cube = cubes[tile]
    cells = places[tile]
    X = cube.at(model.features, tile, cells, model.scorer.reach)
    values = [cube.arrays.sample(cube.layers[name].array, cells) for name in layers_of(model.features)]
    return {"parts": model.scorer.contributions(X), "inputs": cropped(X, 0), "values": np.column_stack(values)}


def title(layer: Layer) -> str:
    """A supplied layer is best known by its name, and one that Gossan made by what it is."""
    if layer.derivation == "components":
        groups = layer.description.partition(" (")[0].split(" against ")
        return f"{' relative to '.join(each.replace(' ', '-') for each in groups)} in {layer.source}"
    supplied = layer.role in ("field", "classes", "derived") and not layer.derivation
    words = layer.description.partition(", up to ")[0]
    if supplied or len(words) > LONGEST_TITLE:
        own = layer.name.removeprefix(f"{layer.source}_")
        words = own if len(own) >= SHORTEST_NAME else layer.name
    words = words.replace("_", " ")
    for short, full in ABBREVIATIONS.items():
        words = re.sub(rf"\b{short}\b", full, words, flags=re.IGNORECASE)
    return words


def describe_value(seen: Observation) -> str:
    subject = _within_a_sentence(seen.title)
    if math.isnan(seen.value):
        return f"the trend of {subject} nearby"
    if (distance := DISTANCE.fullmatch(seen.title)) and seen.units == "m":
        kinds = (match.expand(words) for form, words in KINDS_OF_LINE.items() if (match := re.match(form, distance[1])))
        place = next(kinds, distance[1])
        if seen.value >= seen.quantiles[-1]:
            return f"{length(seen.value)} or more from {place}"
        return f"{length(seen.value)} from {place}" if seen.value else f"at {place}"
    below, through = (np.searchsorted(seen.quantiles, seen.value, side) for side in ("left", "right"))
    rank = (below + through) / 2 / len(seen.quantiles)
    amount = f"{figure(seen.value)} {seen.units}"
    if not seen.units:
        amount = f"above {min(rank, 0.99):.0%} of the area, at {figure(seen.value)}"
    if seen.statistic in TEXTURES or (seen.statistic != "value" and seen.raised != (rank > 0.5)):
        words = TEXTURES.get(seen.statistic, SURROUNDINGS)[seen.raised]
        words = words.format(subject, near=length(2 * NEAR * seen.cell), wide=length(2 * WIDE * seen.cell))
        return f"{words} ({' '.join(filter(None, [figure(seen.value), seen.units]))} here)"
    level = next(word for limit, word in LEVELS.items() if rank < limit)
    return f"{level} {subject} ({amount})"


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
    if bodies:
        return f"{relation} {source}"
    host = f"in {_rock(here)}, " if here and here not in (unit, NO_UNIT) else ""
    if unit == NO_UNIT:
        return f"{host}{relation} ground with no unit of {source}"
    return f"{host}{'not in' if host and relation == 'outside' else relation} {_rock(unit)} ({source})"


def _rock(unit: str) -> str:
    return f"map unit {unit}" if unit.isdecimal() else unit


def length(metres: float) -> str:
    return f"{metres:.0f} m" if metres < 999.5 else f"{figure(metres / 1000)} km"


def _within_a_sentence(title: str) -> str:
    """Lower a first word, unless it is a name or the symbol of an element."""
    return title[0].lower() + title[1:] if re.match(r"[A-Z][a-z]{3,}[ -][a-z]", title) else title
