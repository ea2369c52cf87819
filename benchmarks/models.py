"""Every model's held-out result on the real cases, and what each augmentation gains or loses, as Markdown."""

import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.projects import REAL_DATA
from gossan.config.jobs import Model
from gossan.flows.comparison import compare
from gossan.flows.pipeline import Request
from gossan.models import MODELS
from gossan.models.prospectivity.composition import METHODS

# Model-labelled guesses at each mineral system, from the layers' names and the kind of deposit alone.
SYSTEMS: dict[str, list[dict[str, Any]]] = {
    "flinflon": [
        {"layer": "magnetics", "large": [0, 100]},
        {"layer": "lithology_contact_distance", "linear": [3000, 0]},
    ],
    "cloncurry": [{"layer": "breccia_distance", "linear": [20_000, 0]}, {"layer": "fault_density", "linear": [1, 10]}],
    "curnamona": [
        {"layer": "faults_distance", "linear": [3000, 0]},
        {"layer": "granite_distance", "linear": [5000, 0]},
    ],
    "australia": [{"layer": "ngsa_Cu", "large": [25, 8]}, {"layer": "lithosphere", "near": [170, 40]}],
}
AUGMENTED = "lenet"


def families(case: str) -> dict[str, Model]:
    settings = {"fuzzy": {"system": {"gamma": 0.8, "of": SYSTEMS[case]}}}
    return {name: Model(name=name, **settings.get(name, {})) for name in MODELS}


def augmentations(case: str) -> dict[str, Model]:
    return {"none": Model(name=AUGMENTED)} | {method: Model(name=AUGMENTED, augment=method) for method in METHODS}


def main(table: str = "families", *cases: str) -> None:
    models = {"families": families, "augmentations": augmentations}[table]
    columns: dict[str, dict[str, str]] = {}
    for case in cases or SYSTEMS:
        with tempfile.TemporaryDirectory() as scratch:
            request = Request(REAL_DATA.with_name("cases") / f"{case}.yaml", Path(scratch))
            for job, standings in compare(request, None, models(case)).items():
                columns[f"{case} {job}"] = {
                    each.model: f"{each.search:.2f} ({each.seconds:.0f} s)" for each in standings
                }
    print(f"| | {' | '.join(columns)} |\n|---|{'---|' * len(columns)}")
    for name in dict.fromkeys([*models("flinflon"), *next(iter(columns.values()))]):
        print(f"| {name} | {' | '.join(column[name] for column in columns.values())} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
