import numpy as np

from gossan.models.prospectivity import explanation
from gossan.models.prospectivity.scorers import Linear

RNG = np.random.default_rng


def test_importance_and_dependence_recover_a_linear_model():
    model = Linear(np.array([1.0, 1, -0.5, 0]), 0)
    X = RNG(0).normal(size=(4000, 4)).astype("f4")
    X[:, 1] = X[:, 0]
    groups = explanation.grouped(["strong", "strong", "weak", "unused"])
    importance = explanation.permutation_importance([(model.score, X, model.score(X) > 1)], groups, 3)
    assert importance["strong"]["mean"] > 0.3 > importance["weak"]["mean"] > importance["unused"]["mean"] == 0
    levels = [explanation.levels_of(X[:, n], 5) for n in (0, 2)]
    found = explanation.partial_dependence(model.score, X, [*zip([[0, 1], [2]], levels, strict=True)], 2000)
    strong, weak = ([X[rows, n].mean() for rows in own] for n, own in zip((0, 2), levels, strict=True))
    np.testing.assert_allclose(found, np.add.outer(2 * np.array(strong), -0.5 * np.array(weak)), atol=0.06)
