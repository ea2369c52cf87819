"""Weights of evidence, information value and fuzzy logic, against published and worked figures."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
from scipy.special import expit
from support import SHARED, needs_real_data

from gossan.models import InputColumn
from gossan.models.prospectivity.composition import make_model

CLONCURRY = SHARED / "data" / "cloncurry-iocg"
HEADINGS = {
    "deposits": "NO_POINTS",
    "positive": "WPLUS",
    "positive_deviation": "S_WPLUS",
    "negative": "WMINUS",
    "negative_deviation": "S_WMINUS",
    "contrast": "CONTRAST",
    "contrast_deviation": "S_CONTRAST",
    "studentised_contrast": "STUDC",
}


def band(path):
    with rasterio.open(CLONCURRY / path) as raster:
        return raster.read(1)


def counted(maps):
    """Each combination of values, once with its deposits and once with its other square kilometres."""
    sites = gpd.read_file(CLONCURRY / "CalculateWeights/IOCG_Deposits.shp").geometry
    with rasterio.open(CLONCURRY / "CalculateWeights/StratNo.tif") as raster:
        at = rasterio.transform.rowcol(raster.transform, sites.x, sites.y)
    area = pd.DataFrame({n: each.ravel() for n, each in enumerate(maps)}).value_counts() / 100
    deposits = pd.DataFrame({n: each[at] for n, each in enumerate(maps)}).value_counts()
    others = area.sub(deposits, fill_value=0)
    X = np.array([*deposits.index, *others.index])
    return X, np.arange(len(X)) < len(deposits), np.r_[deposits, others]


def assert_published(table, published, which):
    for ours, theirs in HEADINGS.items():
        np.testing.assert_allclose(np.array(table[ours])[which], published[theirs], rtol=1e-7, err_msg=ours)


@needs_real_data
def test_geoscience_australias_weights_and_posterior_are_reproduced():
    names = ["Dist2Breccia", "Dist2Fault", "FaultDensity", "StratNo"]
    maps = [band(f"CalculateResponse/{name}.tif") for name in names]
    columns = [InputColumn(name, {1: "one", 2: "two"}) for name in names]
    model = make_model("weights_of_evidence").fit(*counted(maps), columns=columns)
    for name in names:
        assert_published(
            model.report_["layers"][name], pd.read_csv(CLONCURRY / f"CalculateResponse/{name}_CT.csv"), ...
        )
    posterior, deviation = model.scorer_.posterior(np.reshape(maps, (4, -1)).T)
    for ours, suffix in ((posterior, ""), (deviation, "_StdDev"), (posterior / deviation, "_Conf")):
        np.testing.assert_allclose(ours, band(f"CalculateResponse/PosteriorProbability{suffix}.tif").ravel(), rtol=1e-6)


@needs_real_data
def test_geoscience_australias_cumulative_and_categorical_tables_are_reproduced():
    units = pd.read_csv(CLONCURRY / "CalculateWeights/StratNo_CT.csv").query("NO_POINTS > 0")
    model = make_model("weights_of_evidence")
    model.fit(*counted([band("CalculateWeights/StratNo.tif")]), columns=[InputColumn("unit", {})])
    table = model.report_["layers"]["unit"]
    assert_published(table, units, np.searchsorted(table["codes"], units.CLASS))
    distances = pd.read_csv(CLONCURRY / "CalculateWeights/Dist2Breccia_CA.csv").query("NO_POINTS < 258")
    table = model.fit(*counted([band("CalculateWeights/Dist2Breccia.tif")])).report_["layers"]["0"]
    shared = distances[distances.CLASS.isin(table["cuts"])]
    assert len(shared) >= 5
    assert_published(table, shared, np.searchsorted(table["cuts"], shared.CLASS))


def test_a_layer_is_cut_where_it_is_told_or_where_it_contrasts_most():
    X = np.r_[np.linspace(0, 30, 80), np.linspace(31, 100, 20), np.linspace(0, 100, 1000)][:, None]
    y = np.arange(1100) < 100
    assert make_model("weights_of_evidence").fit(X, y).scorer_.layers[0]["cuts"] == [pytest.approx(30, abs=1)]
    told = make_model("weights_of_evidence", {"thresholds": {"0": 30}}).fit(X, y)
    np.testing.assert_allclose(told.decision_function([[30], [31], [np.nan]]), np.log([0.8 / 0.3, 0.2 / 0.7, 1]))
    with pytest.raises(ValueError, match="thresholds names 'faults'"):
        make_model("weights_of_evidence", {"thresholds": {"faults": 30}}).fit(X, y)


def test_information_value_is_the_logarithm_of_relative_density():
    X = [[1], [2], [1], [2]]
    y = [1, 1, 0, 0]
    cells = [30, 10, 170, 790]
    model = make_model("information_value", {"smoothing": 1e-9}).fit(X, y, cells, columns=[InputColumn("unit", {})])
    np.testing.assert_allclose(model.decision_function([[1], [2], [7]]), np.log([0.15 / 0.04, 0.0125 / 0.04, 1]))


def test_a_mineral_system_is_worked_as_written():
    either = {"or": [{"layer": "copper", "large": [60, 10]}, {"layer": "copper", "near": [20, 5]}]}
    both = {"and": [either, {"layer": "unit", "classes": {"granite": 0.9}, "otherwise": 0.2}]}
    system = {"gamma": 0.75, "of": [{"layer": "faults", "linear": [1000, 0]}, both]}
    columns = [InputColumn("faults"), InputColumn("copper"), InputColumn("unit", {3: "shale", 8: "granite"})]
    X = np.array([[200, 60, 8], [600, 20, 8], [700, 20, 3], [np.nan, 25, 8]])
    model = make_model("fuzzy", {"system": system}).fit(X, columns=columns)
    pairs = [(0.8, 0.5), (0.4, 0.9), (0.3, 0.2), (0.4, np.exp(-0.5))]
    worked = [(a + b - a * b) ** 0.75 * (a * b) ** 0.25 for a, b in pairs]
    np.testing.assert_allclose(expit(model.decision_function(X)), worked)
    for leaf, message in [
        ({"layer": "gold", "large": [1, 1]}, "the layer 'gold'"),
        ({"layer": "unit", "large": [1, 1]}, "holds classes"),
        ({"layer": "unit", "classes": {"granit": 1}}, "the class 'granit'"),
    ]:
        with pytest.raises(ValueError, match=message):
            make_model("fuzzy", {"system": leaf}).fit(X, columns=columns)
