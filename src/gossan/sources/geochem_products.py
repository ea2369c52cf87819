"""What a release holds of a geochemistry source, beside its layers."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from gossan.config.geochem import Geochem
from gossan.datasets.geochem.results import Results
from gossan.sources.geochem import reduction
from gossan.sources.geochem_quality import QAQC
from gossan.sources.geochem_samples import SampleTable, write_samples
from gossan.sources.protocol import Source
from gossan.store.files import read_json
from gossan.store.layers import Layer


def write_products(source: Source[Geochem], layers: Sequence[Layer], out: Path) -> None:
    folder = source.readings[source.name]
    reduced = reduction(source, folder, source.frozen_fit())
    plan = read_json(reduced / "plan.json")
    results = Results.load(folder)
    media = [SampleTable.of(results, reduced, medium, elements) for medium, elements in plan["media"].items()]
    write_samples(out / "samples.parquet", [each.table for each in media], source.grid)
    shutil.copyfile(folder / QAQC, out / QAQC)
