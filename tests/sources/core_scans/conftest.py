"""Read a source's files as the pipeline does, without the rest of a run."""

from itertools import count
from types import SimpleNamespace

import pandas as pd
import pytest

from gossan.config.drillholes import CoreScans
from gossan.datasets.scans.archive import join, name_holes, require_one_level
from gossan.sources.core_scans import ScanReader, pieces_in
from gossan.validations.rows import QUARANTINE, QUARANTINE_HEADER


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Gives `scans`, the same as a `frame` by hole and depth, the `shared` names, and the `quarantine`."""
    root, numbers = tmp_path_factory.mktemp("binned"), count()

    def read(*files, aliases=None, **keys):
        reader, pieces, bad = ScanReader("scans", CoreScans(kind="core_scans", path="x", **keys)), [], []
        for file in files:
            (folder := root / str(next(numbers))).mkdir()
            reader.read(file, file.name, folder)
            pieces += pieces_in(folder, file.name)
            if (folder / QUARANTINE).exists():
                rows = pd.read_csv(folder / QUARANTINE, names=QUARANTINE_HEADER.strip().split(","), dtype=str)
                bad += rows.fillna("")[["row", "column", "value"]].to_numpy().tolist()
        if not pieces:
            return SimpleNamespace(scans=None, frame=pd.DataFrame(), quarantine=bad)
        require_one_level(pieces)
        names, shared = name_holes(pieces, aliases or {}, reader.settings.unique_names)
        scans, _ = join("scans", pieces, names)
        index = pd.MultiIndex.from_arrays([[scans.holes[n] for n in scans.hole_numbers], scans.depth_from])
        frame = pd.DataFrame(scans.abundance, index, pd.MultiIndex.from_arrays([scans.sensors, scans.minerals]))
        return SimpleNamespace(scans=scans, frame=frame, shared=shared, quarantine=sorted(bad))

    return read
