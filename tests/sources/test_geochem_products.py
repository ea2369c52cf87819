"""What a release holds of a geochemistry source, beside its layers."""

import geopandas as gpd
import numpy as np
import pytest
from support import CRS, EAST, NORTH, PLACED, SOUTH, WEST


def scattered(seed, count):
    rng = np.random.default_rng(seed)
    return {"x": rng.uniform(WEST, EAST, count).round(2), "y": rng.uniform(SOUTH, NORTH, count).round(2)}


def products(survey, **settings):
    survey.sources["s"] = {"kind": "geochem", "path": "s*.csv", "derive": [], **PLACED, **settings}
    return survey.run().path / "geochem/s"


def test_samples_keep_raw_values_and_flags_beside_the_levelled(survey):
    noise = np.random.default_rng(0).lognormal(0, 0.1, 700).round(3)
    old = scattered(1, 400)
    names = [f"{n:04}" for n in range(400)]
    survey.table("s_old.csv", **old, sample_id=names, Cu_ppm=["<4", ">900", "", *20 * noise[3:400]], Zn_ppm=50)
    survey.table(
        "s_gold.csv", **{axis: old[axis][::-1] for axis in old}, sample_id=names[::-1], Au_ppb=range(400, 0, -1)
    )
    survey.table("s_new.csv", **scattered(2, 300), Cu_pct=0.004 * noise[400:])
    samples = gpd.read_parquet(products(survey) / "samples.parquet")
    assert samples.crs == CRS
    assert samples["campaign"].value_counts().to_dict() == {"s_old.csv": 400, "s_new.csv": 300}
    own = samples.set_index("sample").loc[names]
    np.testing.assert_array_equal(own.geometry.x, old["x"])
    np.testing.assert_allclose(own["Au"], np.arange(1, 401) / 1000, rtol=1e-6)
    np.testing.assert_array_equal(own[["Cu", "Cu_raw"]][:3], [[2, 4], [900, 900], [np.nan, np.nan]])
    assert own["Cu_censored"][:4].tolist() == [True, True, False, False]
    assert own["Cu_flag"][:2].tolist() == ["below", "above"]
    new = samples[samples["campaign"] == "s_new.csv"]
    np.testing.assert_allclose(new["Cu_raw"], 40 * noise[400:], rtol=1e-6)
    assert (new["Cu"] / new["Cu_raw"]).to_numpy() == pytest.approx(0.5, rel=0.05)


def test_an_unchanged_source_is_not_interpreted_again_and_a_confidential_one_never(survey):
    survey.table("s.csv", **scattered(1, 40), Cu_ppm=range(1, 41))
    first = products(survey) / "samples.parquet"
    survey.sources["wells"] = {"kind": "points", **survey.sites("wells.csv", [5, 50], [5, 50])}
    second = products(survey) / "samples.parquet"
    assert first != second
    assert first.samefile(second)
    assert not products(survey, confidential=True).parent.exists()
