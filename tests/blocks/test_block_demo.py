"""The demo's drill-out, with fewer trees, against the rock that was planted."""

import numpy as np
import pytest
import xarray as xr

from gossan.datasets.demo import drilling, porphyry, terrane


def test_the_demo_recovers_the_planted_rock_and_grade_between_holes(survey):
    rng = np.random.default_rng(1)
    drilling.write(survey.folder, ground := terrane.invent(rng), rng)
    tables = {name: {"path": f"drilling/{name}.csv"} for name in ("collars", "surveys", "assays", "lithology")}
    survey.sources["holes"] = {"kind": "drillholes", "crs": terrane.CRS, **tables}
    extent = [434_850, 6_695_300, 40, 435_450, 6_695_800, 340]
    job = {"drillholes": "holes", "size": 10, "extent": extent, "density": {"Cover": 2.0, "other": 2.7}}
    job |= {"model": {"trees": 60}, "folds": 3, "exports": []}
    survey.settings["block_models"] = {"prospect_1": job}
    del survey.settings["grid"]
    blocks = xr.open_zarr(survey.run().folder("prospect_1") / "blocks.zarr").load()

    near = ((blocks.distance < 50) & ~blocks.air).values
    truth = porphyry.planted(ground, np.stack(xr.broadcast(blocks.z, blocks.y, blocks.x)[::-1], axis=-1)[near])
    accuracy = (blocks.rock_type.values[blocks.rock.values[near]] == truth.rock).mean()
    assert accuracy > 0.93
    assert np.corrcoef(blocks.Cu.values[near], truth.copper)[0, 1] > 0.65
    assert blocks.Cu.values[near].mean() == pytest.approx(truth.copper.mean(), rel=0.1)
