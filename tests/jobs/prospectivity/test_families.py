"""Every kind of model through the pipeline."""

import json
import shutil

import numpy as np
import pytest
import shapely
import xarray as xr
from support import EAST, NORTH, SOUTH, WEST, Survey, field

from gossan.models import MODELS

QUICK = {"epochs": 6, "steps": 12, "width": 8}
SYSTEM = {
    "and": [{"layer": "signal", "large": [1, 0.3]}, {"layer": "map_unit", "classes": {"Host": 1}, "otherwise": 0.9}]
}
NETWORKS = "mlp lenet alexnet vgg googlenet resnet unet lstm gru cnn_lstm autoencoder conv_autoencoder ganomaly"
SETTINGS = dict.fromkeys(NETWORKS.split(), QUICK) | {"fuzzy": {"system": SYSTEM}, "random_forest": {"trees": 30}}


def with_models(folder, models, tile=512, **job):
    survey = Survey(folder).planted()
    halves = [shapely.box(WEST, SOUTH, WEST + 4000, NORTH), shapely.box(WEST + 4000, SOUTH, EAST, NORTH)]
    survey.sources["map"] = {
        "kind": "polygons",
        "path": survey.vector("map.gpkg", halves, unit=["Host", "Other"]),
        "column": "unit",
        "derive": [],
    }
    survey.raster("decoy.tif", np.where(field(5) > 1.2, np.nan, field(2)))
    survey.grid["tile"] = tile
    deposits = survey.jobs.pop("gold")["deposits"]
    survey.jobs.update({label: {"deposits": deposits, "model": model, **job} for label, model in models.items()})
    return survey


def named(*names):
    return {name: {"name": name, **SETTINGS.get(name, {})} for name in names}


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    return with_models(tmp_path_factory.mktemp("all"), named(*MODELS), products=["score"]).run()


@pytest.mark.parametrize("name", MODELS)
def test_every_model_publishes_a_score_for_every_cell(everything, name):
    score = everything.maps(name)["score"].to_numpy()
    assert np.isfinite(score).all()
    assert score.std() > 0


def test_no_kind_of_model_has_seams_or_depends_on_its_companions(tmp_path, everything):
    names = ["fuzzy", "weights_of_evidence", "svm", "lenet", "gru", "conv_autoencoder"]
    tiled = with_models(tmp_path, named(*names), tile=32, products=["score"]).run()
    for name in names:
        xr.testing.assert_allclose(tiled.maps(name), everything.maps(name), atol=1e-5)


def test_other_families_are_validated_and_tuning_is_nested(tmp_path):
    models = named("weights_of_evidence", "fuzzy") | {
        "tuned": {"name": "logistic", "tune": {"penalty": [0.1, 100]}},
        "patches": {"name": "lenet", **QUICK, "epochs": 12, "augment": "random_zeroing"},
    }
    release = with_models(tmp_path, models).run()
    for name in models:
        assert release.metrics(name)["validation"]["model"]["search"] < 0.3, name
    assert len(json.loads((release.folder("tuned") / "model/report.json").read_text())["tuning"]["tried"]) == 2


def test_a_model_that_needs_no_deposits_runs_without_them(tmp_path):
    survey = with_models(tmp_path, named("fuzzy"))
    del survey.jobs["fuzzy"]["deposits"]
    assert "no known deposits" in survey.cli("run", "--untracked").stdout
    assert np.corrcoef(survey.run().maps("fuzzy")["score"].to_numpy().ravel(), field(1).ravel())[0, 1] > 0.8
    survey.jobs["fuzzy"]["model"] = "logistic"
    assert "'prospectivity.fuzzy.deposits' is missing" in survey.refusal()


def test_a_network_can_start_from_another_and_follows_it(tmp_path, everything):
    saved = shutil.copytree(everything.folder("lenet") / "model", tmp_path / "saved")
    start = {"name": "lenet", **QUICK, "epochs": 1, "steps": 1, "start_from": "saved"}
    survey = with_models(tmp_path, {"moved": start}, products=["score"])

    def likeness():
        maps = survey.run().maps("moved"), everything.maps("lenet")
        return np.corrcoef(*(each["score"].to_numpy().ravel() for each in maps))[0, 1]

    assert likeness() > 0.95
    (file,) = saved.rglob("weights.npy")
    np.save(file, np.random.default_rng(0).permutation(np.load(file)))
    assert likeness() < 0.9  # not the model that was cached for the old weights


def test_a_system_that_names_no_layer_is_refused(tmp_path):
    survey = with_models(tmp_path, {"f": {"name": "fuzzy", "system": {"layer": "singal", "large": [1, 1]}}})
    assert "singal" in survey.refusal()


def test_compare_ranks_models_on_the_same_folds_and_publishes_nothing(survey):
    result = survey.planted().cli(
        "compare", "{name: auto, trees: 60, learning_rate: 0.1}", "{name: fuzzy, system: {layer: decoy, large: [0, 1]}}"
    )
    best, *others = result.stdout.splitlines()[2:]
    assert not (survey.output / "latest.json").exists()
    search = survey.run().metrics("gold")["validation"]["model"]["search"]
    assert best.startswith("{name: auto")
    assert f"{search:.3f}" in best
    assert [float(line.split()[-5]) > 0 for line in others] == [True, True]
