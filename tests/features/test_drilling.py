import geopandas as gpd
import numpy as np
import pandas as pd
import pytest

from gossan.features import composite, desurvey

COLLARS = gpd.GeoDataFrame({"hole": ["B", "A"], "z": 100}, geometry=gpd.points_from_xy([0, 500], [0, 0]), crs=28354)
LOG = pd.DataFrame(
    {
        "hole": ["B", "A", "A", "A", "A"],
        "depth_from": [0, 0, 1.2, 2.8, 4],
        "depth_to": [4, 1.2, 2.8, 4, 5],
        "Cu": [7, 10, np.nan, 30, 99],
        "rock": [None, "Shale", "Granite", "Shale", "Shale"],
    },
    index=[9, 8, 7, 6, 5],
)


def test_a_hole_follows_an_arc_and_one_without_surveys_is_vertical():
    quarter = np.pi / 2 * 100
    surveys = pd.DataFrame({"hole": "A", "depth": [0, quarter], "azimuth": 0, "dip": [-90, 0]})
    placed = desurvey(pd.DataFrame({"hole": ["A", "B"], "depth": [quarter, 30]}, index=[4, 2]), COLLARS, surveys)
    np.testing.assert_allclose(placed.get_coordinates(include_z=True), [[500, 100, 0], [0, 0, 70]], atol=1e-6)
    assert (placed.crs, placed.index.tolist()) == (COLLARS.crs, [4, 2])


def test_composites_pass_over_gaps_and_take_the_class_with_most_length():
    made = composite(desurvey(LOG, COLLARS), 4)
    assert made.columns.tolist() == ["hole", "depth_from", "depth_to", "Cu", "rock"]
    np.testing.assert_allclose(made["Cu"], [20, np.nan, 7])
    assert made["rock"].fillna("").tolist() == ["Shale", "", ""]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: composite(pd.concat([LOG, LOG[:1]]), 2), "overlap in B"),
        (lambda: composite(LOG.assign(depth_to=0), 2), "beyond its"),
        (lambda: composite(LOG.assign(depth_to=np.nan), 2), "number of metres"),
        (lambda: desurvey(LOG, COLLARS[:1]), "no collar: A"),
        (lambda: desurvey(LOG, COLLARS.to_crs(4326)), "in metres"),
        (lambda: desurvey(LOG, COLLARS.drop(columns="z")), "elevation"),
    ],
)
def test_tables_that_would_give_a_wrong_answer_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
