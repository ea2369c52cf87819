"""A published model, on ground that it has not seen."""

import numpy as np
import pandas as pd
import pytest
from support import Survey, field

from gossan.jobs.prospectivity.metrics import finding


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return Survey(tmp_path_factory.mktemp("trained")).planted().run()


def borrowing(survey, trained):
    survey.planted().jobs["gold"] = {"model": {"from": str(trained.folder("gold") / "model")}}
    return survey


def test_the_same_ground_gets_the_same_scores_and_other_ground_is_said_to_be_unlike_it(survey, trained):
    same = borrowing(survey, trained).run()
    np.testing.assert_array_equal(same.maps("gold")["score"], trained.maps("gold")["score"])
    assert same.metrics("gold")["transfer"]["unfamiliar"] < 0.1

    other = Survey(survey.folder / "other")
    borrowing(other, trained).raster("signal.tif", signal := 3 * field(8, 1.5) - 2)
    other.jobs["gold"]["deposits"] = other.sites("d.csv", *np.argwhere(signal > 5)[:2].T)
    release = other.run()
    maps = release.maps("gold").load()
    transfer = release.metrics("gold")["transfer"]
    assert transfer["unfamiliar"] == pytest.approx(float((maps["novelty"] > 1).mean()))
    assert transfer["unfamiliar"] > 0.2
    beyond = (signal < field(1).min()) | (signal > field(1).max())
    assert transfer["beyond_training"]["signal"] == pytest.approx(beyond.mean(), abs=0.01)
    assert transfer["at_deposits"]["search"] < 0.1
    assert float((maps["percentile"] > 90).mean()) == pytest.approx(0.1, abs=0.01)
    assert "of this ground is unlike its training" in finding(release.metrics("gold"))
    assert "signal" in pd.read_csv(release.folder("gold") / "targets.csv")["evidence"][0]


def test_a_model_that_cannot_read_this_cube_is_refused(survey, trained):
    borrowing(survey, trained).grid["cell"] = 200
    assert "Set 'grid.cell' to 100" in survey.refusal()
    survey.sources["other"] = survey.sources.pop("signal")
    assert "reads layers that 'gold' lacks: signal" in survey.refusal()
    survey.jobs["gold"]["model"] = {"from": "nowhere"}
    assert "nowhere: is not a prospectivity model" in survey.refusal()
    survey.jobs["gold"]["model"]["trees"] = 5
    assert "other keys beside 'from'" in survey.refusal()
