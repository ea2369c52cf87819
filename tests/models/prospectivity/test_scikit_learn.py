"""The models follow scikit-learn's conventions, apart from the exceptions that docs/python.md states."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import check_estimator

import gossan
from gossan.models import MODELS, estimator
from gossan.models.prospectivity.composition import make_model

ZERO_WEIGHTS = ["check_sample_weight_equivalence_on_dense_data", "check_classifiers_one_label_sample_weights"]
IGNORING_Y = [
    "check_classifier_not_supporting_multiclass",
    "check_classifiers_classes",
    "check_classifiers_one_label",
    "check_classifiers_regression_target",
    "check_classifiers_train",
    "check_supervised_y_2d",
    "check_supervised_y_no_nan",
]
BRIEF = {"trees": 20, "epochs": 3, "system": {"layer": "0", "linear": [0, 1]}}
# The checks give tables, which a model of patches cannot read.
ON_TABLES = [name for name in MODELS if not estimator(name)().reach]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * estimator(name)().uses_gpu) for name in ON_TABLES]
)
def test_only_the_stated_checks_fail(name):
    model = make_model(name, {key: BRIEF[key] for key in BRIEF.keys() & estimator(name)().get_params()})
    results = check_estimator(model, on_fail=None, on_skip=None)
    failed = {each["check_name"] for each in results if each["status"] == "failed"}
    assert len(results) > 50
    assert failed <= {*ZERO_WEIGHTS, *([] if model.needs_labels else IGNORING_Y)}


def test_columns_are_known_by_name():
    table = pd.DataFrame(np.random.default_rng(0).random((60, 2)), columns=["faults", "Cu"])
    model = make_model("logistic").fit(table, table["Cu"] > 0.7)
    assert max(model.report_["coefficients"].items(), key=lambda each: each[1])[0] == "Cu"
    with pytest.raises(ValueError, match="same order"):
        model.predict(table[["Cu", "faults"]])


def test_nothing_private_is_imported():
    sources = "\n".join(file.read_text(encoding="utf-8") for file in Path(gossan.__file__).parent.rglob("*.py"))
    assert not re.findall(r"(?:from|import) sklearn.*[. ]_\w+", sources)
