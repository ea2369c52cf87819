import numpy as np
import pytest
from sklearn import metrics

from gossan.models.multiclass import class_metrics


def test_figures_agree_with_scikit_learn_despite_ties_and_an_absent_class():
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 3, 400)
    probability = (rng.dirichlet([1, 1, 1, 0.3], 400) + 0.3 * np.eye(4)[truth]).round(1)
    found, called = class_metrics(truth, probability, list("abcd")), probability.argmax(axis=1)
    assert found["confusion"] == metrics.confusion_matrix(truth, called, labels=range(4)).tolist()
    assert found["macro_f1"] == pytest.approx(metrics.f1_score(truth, called, labels=range(3), average="macro"))
    assert found["by_class"]["b"]["auc"] == pytest.approx(metrics.roc_auc_score(truth == 1, probability[:, 1]))
    assert found["micro_auc"] == pytest.approx(metrics.roc_auc_score(np.eye(4)[truth].ravel(), probability.ravel()))
    assert found["by_class"]["d"]["auc"] is None
