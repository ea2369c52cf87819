"""Synthetic core whose every grade is known, and of which a geologist assays a part."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import gaussian_filter1d

from gossan.features.intervals import along
from gossan.jobs.core_grades.features import passed_over_core, zones
from gossan.models.grades.classifier import GradeClassifier
from gossan.models.grades.model import Classes, GradeModel
from gossan.models.grades.selection import ASSAYED, IN_UNASSAYED_HOLE, PASSED_OVER, fates

HOLES, ASSAYED_HOLES, LENGTH, CUTOFF = 80, 60, 200, 1000


def drilled(choice, seed=0):
    """Grade follows alteration, which the scans see, and sulphides, which only the geologist sees."""
    rng = np.random.default_rng(seed)
    hole, depth = np.divmod(np.arange(HOLES * LENGTH), LENGTH)
    fields = gaussian_filter1d(rng.normal(size=(4, len(hole))), 3)
    alteration, sulphides, whim, routine = fields / fields.std(axis=1, keepdims=True)
    richness = 0.8 * alteration + 0.6 * sulphides
    truth = 150 * np.exp(1.5 * richness + rng.normal(0, 0.2, len(hole)))
    chlorite = np.clip(0.5 + 0.12 * alteration + rng.normal(0, 0.03, len(hole)), 0, 1)
    abundance = np.column_stack([chlorite, 1 - chlorite]).astype("f4")
    seen = {"grade": richness + 0.6 * whim, "minerals": alteration + 0.6 * whim, "random": whim}
    looks = (seen | {"both": 0.8 * alteration + 0.7 * richness + 0.8 * whim})[choice]
    grades = np.where(((looks > 0.6) | (routine > 1.3)) & (hole < ASSAYED_HOLES), truth, np.nan)
    fate, position = fates(grades, hole), along(hole, depth)
    X, rows, whole = zones(abundance, position, np.arange(len(hole))), fate == ASSAYED, hole < ASSAYED_HOLES
    passed_over = passed_over_core(abundance[whole], position[whole], hole[whole], fate[whole, None])
    fitted = GradeClassifier([Classes((CUTOFF,))], "trees").fit(X[rows], grades[rows, None], hole[rows], passed_over)
    return SimpleNamespace(model=fitted.model_, X=X, fate=fate, truth=truth)


def test_probabilities_and_grades_hold_in_core_that_was_not_assayed(tmp_path):
    tables = []
    for seed in range(10, 30):
        core = drilled("grade", seed)
        (folder := tmp_path / str(seed)).mkdir()
        core.model.save(folder)
        (found,) = GradeModel.load(folder).predictions(core.X, core.fate[None], balanced=True)
        columns = {
            "fate": core.fate,
            "grade": core.truth,
            "ore": core.truth >= CUTOFF,
            "estimate": found.estimate[:, 0],
        }
        columns |= {"chance": found.exceedance[:, 0], "uncorrected": core.model.exceedance(core.X)[0][:, 0]}
        tables.append(pd.DataFrame(columns))
    means = pd.concat(tables).groupby("fate").mean()
    assert means.index.tolist() == [ASSAYED, PASSED_OVER, IN_UNASSAYED_HOLE]
    assert means["uncorrected"][PASSED_OVER] > 5 * means["ore"][PASSED_OVER]
    np.testing.assert_allclose(means["chance"], means["ore"], rtol=0.15)
    np.testing.assert_allclose(means["estimate"], means["grade"], rtol=0.1)


def test_a_choice_by_both_grade_and_minerals_is_nearer_the_truth_once_corrected():
    core = drilled("both")
    (found,) = core.model.predictions(core.X, core.fate[None], balanced=True)
    rows = core.fate == PASSED_OVER
    true = np.mean(core.truth[rows] >= CUTOFF)
    assert abs(found.exceedance[rows].mean() - true) < abs(core.model.exceedance(core.X)[0][rows].mean() - true) / 3


@pytest.mark.parametrize("choice", ["minerals", "random"])
def test_a_choice_that_knew_no_more_than_the_scans_is_not_corrected(choice):
    assert not any(drilled(choice, seed).model.corrections for seed in range(10, 20))
