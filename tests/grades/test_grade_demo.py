"""The demo's drilling, with the default model, against the ore that was planted."""

import numpy as np
import pandas as pd

from gossan.datasets.demo import porphyry, terrane


def test_the_demo_recovers_planted_ore_in_unassayed_metres(demo):
    ground, folder = terrane.invent(np.random.default_rng(1)), demo.folder("core")
    metres = pd.read_parquet(folder / "intervals.parquet").query("Cu_assay.isna()")
    ore = porphyry.planted(ground, metres[["x", "y", "z"]].to_numpy()).copper >= 3000
    called = metres["Cu_class"] == "ore"
    assert ore.sum() > 300
    assert called[ore].mean() > 0.9
    assert ore[called].mean() > 0.7
    assert 0.85 < metres["Cu_probability"].sum() / ore.sum() < 1.15
    assert set(metres["Au_class"]) == {"background", "moderately elevated", "elevated"}
    best = pd.read_csv(folder / "intercepts.csv").query("element == 'Cu'")[:10]
    assert (porphyry.planted(ground, best[["x", "y", "z"]].to_numpy()).copper >= 3000).all()
