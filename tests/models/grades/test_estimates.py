import numpy as np
import pytest

from gossan.models.grades.estimates import GradeCurve


def test_estimates_keep_the_metal_and_their_range_holds_four_assays_in_five():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(2, 20_000))
    grades = np.exp(1.5 * scores + rng.normal(0, 0.6, scores.shape))
    estimate, low, high = GradeCurve.fit(scores[0], grades[0], np.ones(20_000)).at(scores[1]).T
    for rows in (scores[1] < 0, scores[1] > 0, scores[1] > 2):
        assert estimate[rows].mean() == pytest.approx(grades[1, rows].mean(), rel=0.15)
        assert np.mean(((low < grades[1]) & (grades[1] < high))[rows]) == pytest.approx(0.8, abs=0.05)


@pytest.mark.parametrize("scores", [np.zeros(200), -np.arange(200.0), np.arange(9.0)])
def test_scores_that_tell_nothing_give_the_mean_grade(scores):
    grades = np.arange(len(scores), dtype=float)
    assert GradeCurve.fit(scores, grades, np.ones(len(scores))).at(scores)[:, 0] == pytest.approx(grades.mean())
