"""What is known of a commodity or a deposit type before any deposit is seen, as a weight for each layer."""

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from pydantic import BaseModel

from gossan.config.jobs import Prospectivity
from gossan.datasets import packaged
from gossan.errors import InputError, suggestion
from gossan.jobs.prospectivity.features import FeatureCube
from gossan.jobs.protocol import Job
from gossan.store.layers import Layer

PRIOR_KEYS = ("commodity", "deposit_type")
ELEMENTS_WEIGHT = 1.5  # of all the elements together, beside the controls' own weights
ORE_WEIGHT = 2  # where a pathfinder weighs 1
# A name that ends in an element or its oxide. In capitals, AS is an analytic signal.
ELEMENT = re.compile(r"(?:^|_)(?!AS$)(?:e(?=U|Th))?([A-Za-z]{1,2}?)(?:\d?O\d?)?(?:_(?:ppm|ppb|pct|surrounding))*$")


class Control(BaseModel, frozen=True):
    weight: float
    words: list[str] = []
    derivations: list[str] = []

    def direction(self, layer: Layer) -> int:
        """1 if a layer is high near it, -1 if it is low there, and 0 if the layer is not about it."""
        name = layer.name.casefold()
        if layer.derivation in self.derivations:
            return 1
        if not any(re.search(rf"(?<![a-z]){word}s?(?![a-z])", name) for word in self.words):
            return 0
        if layer.role == "classes" or (layer.derivation and layer.units != "m"):
            return 0
        return -1 if "dist" in name else int("density" in name)


class MineralSystem(BaseModel, frozen=True):
    ore: list[str]
    pathfinders: list[str]
    controls: list[str]


class MineralSystems(BaseModel, frozen=True):
    controls: dict[str, Control]
    commodity: dict[str, MineralSystem]
    deposit_type: dict[str, MineralSystem]


class Criterion(NamedTuple):
    """One line of evidence. Its weight is shared among its layers, so many layers count for no more than one."""

    weight: float
    layers: dict[str, int]  # each one's part, which is below zero if low values are favourable


@cache
def mineral_systems() -> MineralSystems:
    return MineralSystems.model_validate(packaged("mineral_systems.yaml"))


def prior_weights(job: Job[Prospectivity]) -> dict[str, float]:
    """By layer. There are none unless the job says what it seeks."""
    weights: dict[str, float] = {}
    for criterion in _criteria(job):
        total = sum(map(abs, criterion.layers.values()))
        for name, part in criterion.layers.items():
            weights[name] = weights.get(name, 0) + criterion.weight * part / total
    return weights


def prior_notes(job: Job[Prospectivity]) -> list[tuple[str, str]]:
    """For `gossan check`."""
    if not (system := _system(job)):
        return []
    if job.settings.model.name != "auto" or job.settings.model.published_folder:
        return [("prior", "Not used: only `auto` starts from a commodity or a deposit type.")]
    elements = ", ".join([*system.ore, *system.pathfinders])
    return [("prior", f"High {elements}; near {', '.join(system.controls)}")]


def element_of(layer: Layer) -> str | None:
    """The symbol in the name of a layer that may be an element's abundance."""
    measured = layer.role in ("field", "gridded") and layer.derivation in (None, "surrounding")
    if not measured or layer.quantity not in (None, "radiometrics") or "dist" in layer.name.casefold():
        return None
    name = layer.name.replace("_CO", "_Co").replace("_MO", "_Mo")  # not oxides
    return match[1].capitalize() if (match := ELEMENT.search(name)) else None


def _system(job: Job[Prospectivity]) -> MineralSystem | None:
    for key in PRIOR_KEYS:
        if given := getattr(job.settings, key):
            known: dict[str, MineralSystem] = getattr(mineral_systems(), key)
            symbols = {each.ore[0]: each for each in known.values() if key == "commodity"}
            spellings = {_plain(name): each for name, each in (known | symbols).items()}
            if _plain(given) not in spellings:
                cause = f"'prospectivity.{job.name}.{key}' is '{given}', of which Gossan knows nothing"
                raise InputError(job.file, cause, suggestion(given, known))
            return spellings[_plain(given)]
    return None


def _criteria(job: Job[Prospectivity]) -> list[Criterion]:
    if not (system := _system(job)):
        return []
    layers = FeatureCube.of(job).layers.values()
    criteria = [_elements(system, layers)]
    for name in system.controls:
        control = mineral_systems().controls[name]
        directions = {layer.name: sign for layer in layers if (sign := control.direction(layer))}
        criteria.append(Criterion(control.weight, directions))
    return [each for each in criteria if each.layers]


def _elements(system: MineralSystem, layers: Iterable[Layer]) -> Criterion:
    parts = dict.fromkeys(system.pathfinders, 1) | dict.fromkeys(system.ore, ORE_WEIGHT)
    found = {layer.name: parts[element] for layer in layers if (element := element_of(layer)) in parts}
    return Criterion(ELEMENTS_WEIGHT, found)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", " ", name.casefold()).strip()
