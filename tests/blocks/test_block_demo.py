"""The demo's drill-out, against the rock that was planted."""

import numpy as np
import pytest
import xarray as xr

from gossan.datasets.demo import porphyry, terrane


def test_the_demo_recovers_the_planted_rock_and_grade_between_holes(demo):
    ground, blocks = terrane.invent(np.random.default_rng(1)), demo.blocks("prospect_1").load()
    near = ((blocks.distance < 50) & ~blocks.air).values
    truth = porphyry.planted(ground, np.stack(xr.broadcast(blocks.z, blocks.y, blocks.x)[::-1], axis=-1)[near])
    accuracy = (blocks.rock_type.values[blocks.rock.values[near]] == truth.rock).mean()
    assert accuracy > 0.93
    assert np.corrcoef(blocks.Cu.values[near], truth.copper)[0, 1] > 0.65
    assert blocks.Cu.values[near].mean() == pytest.approx(truth.copper.mean(), rel=0.1)
