import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics

from gossan.models.figures import (
    BlockGradeValidation,
    GradeStudies,
    GradeValidation,
    HoleValidation,
    OutlierMetrics,
    RandomSplitValidation,
    TypeMetrics,
)
from gossan.models.metrics import class_metrics
from gossan.models.prospectivity.evaluation import SpatialValidation


def test_figures_agree_with_scikit_learn_despite_ties_and_an_absent_class():
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 3, 400)
    probability = (rng.dirichlet([1, 1, 1, 0.3], 400) + 0.3 * np.eye(4)[truth]).round(1)
    found = class_metrics(truth, probability, list("abcd"))
    called = probability.argmax(axis=1)
    assert found.confusion == metrics.confusion_matrix(truth, called, labels=range(4)).tolist()
    assert found.macro_f1 == pytest.approx(metrics.f1_score(truth, called, labels=range(3), average="macro"))
    assert found.by_class["b"].auc == pytest.approx(metrics.roc_auc_score(truth == 1, probability[:, 1]))
    assert found.micro_auc == pytest.approx(metrics.roc_auc_score(np.eye(4)[truth].ravel(), probability.ravel()))
    assert found.by_class["d"].auc is None


def test_format_1_metrics_are_read_and_written_back_unchanged():
    with tarfile.open(Path(__file__).parents[1] / "releases/format-1.tar.xz") as archive:
        stored = {
            each.name.split("/")[-4]: json.load(archive.extractfile(each))
            for each in archive
            if each.name.endswith("/model/metrics.json")
        }
    copper = stored["core_grades"]["elements"]["Cu"]
    parts = [
        (SpatialValidation, stored["prospectivity"]["validation"]),
        (GradeValidation, {key: copper[key] for key in ("held_out", "random_split", "majority")}),
        (GradeStudies, copper["studies"]),
        (HoleValidation, stored["block_models"]["validation"]),
        (RandomSplitValidation, stored["block_models"]["random_split"]),
        (BlockGradeValidation, stored["block_models"]["grades"]["Cu"]),
        (TypeMetrics, stored["deposit_types"]["validation"]["full"]),
        (OutlierMetrics, stored["deposit_types"]["guard"]["full"]),
    ]
    for kind, part in parts:
        assert json.loads(kind.model_validate(part).model_dump_json()) == part, kind
